"""Everything that an experiment runs on: built on first use, or supplied by Nix.

A need is one of `NEEDS`. `ensure` provides a set of them, and returns their `Installation`.
"""

import os
from collections.abc import Iterable, Sequence

from pqshake.common.errors import RunError
from pqshake.software import apparmor, nix, openssh, packages
from pqshake.software.installed import Installation
from pqshake.software.needs import NEEDS, closure
from pqshake.software.recipes import Recipe, recipes_for, strongswan_on

__all__ = ["NEEDS", "Installation", "ensure", "missing"]


def _wanted(needs: Iterable[str]) -> frozenset[str]:
    """Under Nix, the compression libraries come with OpenSSL."""
    return closure(needs) - ({"compression"} if nix.in_use() else set())


def _plain_recipes(wanted: frozenset[str]) -> list[Recipe]:
    recipes = {recipe.name: recipe for recipe in recipes_for(wanted)}
    more = [strongswan_on(recipes["openssl"])] if "strongswan" in wanted else []
    return [*recipes.values(), *more]


def missing(needs: Iterable[str]) -> list[str]:
    """Return the system packages and components that `ensure` would install, changing nothing."""
    wanted = _wanted(needs)
    unbuilt = [] if nix.in_use() else [r for r in _plain_recipes(wanted) if not r.is_built]
    compiler = [] if nix.in_use() else packages.absent_rust(wanted)
    absent = dict.fromkeys([*compiler, *packages.absent(wanted, unbuilt)])
    programs = ["openssh"] if "openssh" in wanted and not openssh.find() else []
    return [package.name for package in absent] + [recipe.name for recipe in unbuilt] + programs


def ensure(needs: Iterable[str]) -> Installation:
    """Install and build whatever is missing, and put the system's sbin folders on PATH."""
    wanted = _wanted(needs)
    if "openssh" in wanted:
        openssh.ensure(may_install=not nix.in_use())
    if nix.in_use():
        return nix.installation(recipes_for(wanted), packages.absent(wanted, []))

    os.environ["PATH"] = packages.search_path()
    apparmor.check(wanted)
    if compiler := packages.absent_rust(wanted):
        _install(compiler, [])
    recipes = _plain_recipes(wanted)
    unbuilt = [recipe for recipe in recipes if not recipe.is_built]
    absent = packages.absent(wanted, unbuilt)
    if unbuilt or absent:
        _install(absent, unbuilt)
        if hidden := packages.absent(wanted, []):
            raise RunError(
                f"apt has installed {', '.join(package.name for package in hidden)}, yet they "
                "cannot be found; if PATH has an R from elsewhere, install them in that one"
            )
        apparmor.check(wanted)
    return Installation({recipe.name: recipe.component() for recipe in recipes})


def _install(absent: Sequence[packages.Package], unbuilt: Sequence[Recipe]) -> None:
    # Imported here, so that a warm start does not load the progress display.
    from pqshake.software.installer import install

    install(absent, unbuilt)
