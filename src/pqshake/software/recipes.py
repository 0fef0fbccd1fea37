"""The builds that a set of needs calls for, and the key under which each is cached."""

import hashlib
import os
import platform
import re
import tomllib
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pqshake import __version__
from pqshake.common.resources import resource
from pqshake.software import cache, graph, strongswan, toolchains
from pqshake.software.installed import Component
from pqshake.software.sources import Pin, Source

_COMMENT = re.compile(rb"^[ \t]*(#.*)?\n", re.MULTILINE)
_SCRIPT_ENDINGS = (".sh", ".py", ".pl", ".cnf", ".cmake", ".toml")


@dataclass(frozen=True, eq=False)
class Recipe:
    """One run of a build script in pkgs/."""

    name: str
    script: str
    source: Source | None
    """None for pqshake's own sources, which are among `files`, and for what `prepare` brings."""
    files: dict[str, bytes]
    """Read once, so that what is built is what was hashed, even while they are being edited."""
    inputs: dict[str, "Recipe"] = field(default_factory=dict)
    """The builds that it rests on, by the variable that gives the script their prefix."""
    settings: dict[str, str] = field(default_factory=dict)
    log_lines: int = 100
    """About how much the script prints, for the progress bar."""
    prepare: Callable[[Path], dict[str, str]] | None = None
    """Downloads more into the workspace, as `files` pins it, and returns variables to add."""
    pin: Pin | None = None
    """The measured library, if `prepare` brings it."""

    @cached_property
    def key(self) -> str:
        """A hash of everything that decides the result; comments in scripts do not."""
        facts = (
            platform.machine(),
            os.confstr("CS_GNU_LIBC_VERSION"),
            self.source and self.source.sha256,
            _digest(self.files),
            sorted(self.settings.items()),
            sorted((variable, recipe.key) for variable, recipe in self.inputs.items()),
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    @property
    def prefix(self) -> Path:
        """Where the build is kept. The folder appears in one step, when it is complete."""
        return cache.root() / "builds" / f"{self.name}-{self.key}"

    @property
    def is_built(self) -> bool:
        return self.prefix.is_dir()

    def component(self, prefix: Path | None = None, key: str | None = None) -> Component:
        """Describe the finished build; one made by Nix has its own prefix and key."""
        pin = self.source or self.pin
        if prefix and (own := prefix / "share/pqshake/version").exists():
            pin = Pin(own.read_text("utf-8").strip(), _digest(self.files))
        return Component(
            prefix=prefix or self.prefix,
            version=pin.version if pin else __version__,
            sha256=pin.sha256 if pin else _digest(self.files),
            recipe=key or self.key,
        )


def recipes_for(needs: Set[str], **toolchain: str) -> list[Recipe]:
    """Return the builds that the needs call for, each after those that it rests on.

    `toolchain` holds variables for every script, such as CC for a cross build.
    """
    with resource("pkgs/sources.toml").open("rb") as file:
        sources = {name: Source(**pin) for name, pin in tomllib.load(file).items()}
    recipes: dict[str, Recipe] = {}
    for name, entry in graph.components().items():
        if entry["need"] not in needs:
            continue
        folder = f"pkgs/{entry.get('folder', name)}"
        inputs = entry.get("inputs", {}).items()
        recipe = Recipe(
            name,
            f"{folder}/build.sh",
            sources[entry["source"]] if "source" in entry else None,
            _files(folder, entry),
            {variable: recipes[other] for variable, other in inputs if other in recipes},
            toolchain | entry.get("settings", {}),
            entry.get("log_lines", 10),
        )
        recipes[name] = _with_compiler(recipe)
    return list(recipes.values())


def strongswan_on(openssl: Recipe) -> Recipe:
    """Return strongSwan's build. It is not in the graph, because Nix takes that of nixpkgs."""
    folder = "pkgs/strongswan"
    return Recipe(
        "strongswan",
        f"{folder}/build.sh",
        None,
        _files(folder, {"need": "strongswan"}),
        {"OPENSSL": openssl},
        log_lines=1200,
        prepare=strongswan.download,
        pin=strongswan.PIN,
    )


def _with_compiler(recipe: Recipe) -> Recipe:
    """Add what a build in Go or Rust needs: its compiler, and the downloads that it pins."""
    if recipe.name == "go":
        return replace(recipe, prepare=toolchains.gather_go_modules, pin=toolchains.go_pin())
    if recipe.name not in graph.called_for_by("rustls"):
        return recipe
    recipe = replace(
        recipe, settings=recipe.settings | {"RUSTC_VERSION": toolchains.rust_version()}
    )
    if recipe.name != "rustls":
        return replace(recipe, prepare=lambda _: toolchains.rust_variables())
    crate = next(crate for crate in toolchains.crates() if crate.crate == "rustls")
    return replace(recipe, prepare=toolchains.gather_crates, pin=Pin(crate.version, crate.sha256))


def _files(folder: str, entry: graph.Entry) -> dict[str, bytes]:
    """Return the script, what it reads in pkgs/, and what it compiles in native/."""
    shared = [f"pkgs/{name}" for name in ("common.sh", *entry.get("reads", []))]
    files = {name: resource(name).read_bytes() for name in shared} | _read(folder, _SCRIPT_ENDINGS)
    return files | (_read(**entry["native"]) if "native" in entry else {})


def _read(folder: str, endings: Iterable[str]) -> dict[str, bytes]:
    top = resource(folder)
    paths = (path for ending in endings for path in top.rglob(f"*{ending}"))
    return {f"{folder}/{path.relative_to(top)}": path.read_bytes() for path in paths}


def _digest(files: dict[str, bytes]) -> str:
    contents = sorted(
        (name, _COMMENT.sub(b"", text) if name.endswith(".sh") else text)
        for name, text in files.items()
    )
    return hashlib.sha256(repr(contents).encode()).hexdigest()
