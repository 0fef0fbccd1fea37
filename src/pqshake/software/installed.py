"""What is installed and ready to use: where its programs are, and what they were built from."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.software import graph

# These two stacks share every program and library, and differ in their provider.
_PROVIDERS = {"oqs": "oqs-provider", "oqs-unpatched": "oqs-provider-unpatched"}
_HQC_REVISION = "2023-04-30"  # of the specification that the pinned liboqs follows


@dataclass(frozen=True)
class Component:
    """One finished build."""

    prefix: Path
    version: str
    sha256: str
    recipe: str


@dataclass(frozen=True)
class Installation:
    """The finished builds, by name. A `stack` argument is the name of a stack, such as "oqs"."""

    components: dict[str, Component]

    def tool(self, name: str, stack: str = "oqs") -> Path:
        """Return the path of a measured program, or of a system tool."""
        # The system may have an openssl or an nginx too, which must never stand in for ours.
        if name in ("openssl", "nginx") or name.startswith("pqshake-"):
            built = (
                self.components[each] for each in _components(stack) if each in self.components
            )
            paths = (component.prefix / "bin" / name for component in built)
            found = next((str(path) for path in paths if path.exists()), None)
        else:
            found = shutil.which(name)
        if found is None:
            raise RunError(f"{name} is not installed; `pqshake setup --all` installs everything")
        return Path(found)

    def env(self, stack: str = "oqs") -> dict[str, str]:
        """Return the variables that put a process on the measured libraries."""
        if stack == "go":
            # Before Linux 6.11, a segmented UDP send fails where checksums are not offloaded.
            return {"QUIC_GO_DISABLE_GSO": "true", "GODEBUG": ""}
        libraries = self._prefix(_components(stack)[0]) / "lib"
        if stack in _PROVIDERS:
            provider = self._prefix(_PROVIDERS[stack])
            config, modules = provider / "etc/openssl.cnf", provider / "lib/ossl-modules"
        else:
            # One that needs no configuration must still not inherit the provider's.
            own = libraries.parent / "etc/openssl.cnf"
            config, modules = own if own.exists() else Path("/dev/null"), libraries / "ossl-modules"
        return {
            "OPENSSL_CONF": str(config),
            "OPENSSL_MODULES": str(modules),
            "LD_LIBRARY_PATH": str(libraries),
        }

    def provenance(self) -> dict[str, dict[str, str]]:
        """Return each component's version, source hash, recipe, and compiler and build flags."""
        entries = {
            name: {
                "version": component.version,
                "sha256": component.sha256,
                "recipe": component.recipe,
                "flags": (component.prefix / "share/pqshake/flags").read_text("utf-8").strip(),
            }
            for name, component in self.components.items()
        }
        if "liboqs-hqc" in entries:
            # The code is chosen at run time, so only this CPU can say which it gets.
            multiply = subprocess.check_output([self.tool("pqshake-hqc")], text=True).strip()
            entries["liboqs-hqc"] |= {"revision": _HQC_REVISION, "multiply": multiply}
        return entries

    def _prefix(self, name: str) -> Path:
        if name not in self.components:
            raise RunError(f"this run did not ask for the component {name}")
        return self.components[name].prefix


def _components(stack: str) -> list[str]:
    needs = ("client", "tls") if stack in _PROVIDERS else (stack,)
    return [name for need in needs for name in graph.called_for_by(need)]
