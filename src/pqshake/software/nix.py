"""The installation under Nix, where everything is built already and nothing may be installed.

The flake's wrapper sets PQSHAKE_STACK to a JSON file that gives each component's store path.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.software import graph
from pqshake.software.installed import Installation
from pqshake.software.packages import Package
from pqshake.software.recipes import Recipe

_VARIABLE = "PQSHAKE_STACK"


def in_use() -> bool:
    return bool(os.environ.get(_VARIABLE))


def installation(recipes: Sequence[Recipe], absent: Sequence[Package]) -> Installation:
    """Return Nix's builds of the recipes."""
    if absent:
        raise RunError(
            f"this Nix environment lacks {', '.join(package.name for package in absent)}; "
            "`nix develop .#full` has everything"
        )
    paths = json.loads(Path(os.environ[_VARIABLE]).read_text("utf-8"))
    # The provider comes with all of the slow signature families or with none.
    if any(graph.components()[recipe.name].get("slow_family") for recipe in recipes):
        paths |= {
            name.removesuffix("-full"): paths[name] for name in paths if name.endswith("-full")
        }
    if lacking := [recipe.name for recipe in recipes if recipe.name not in paths]:
        raise RunError(
            f"this Nix package was built without {', '.join(lacking)}; "
            "`nix run .#full` and `nix develop .#full` have every stack"
        )
    prefixes = {recipe: Path(paths[recipe.name]) for recipe in recipes}
    return Installation(
        {r.name: r.component(prefix, prefix.name) for r, prefix in prefixes.items()}
    )
