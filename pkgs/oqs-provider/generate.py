"""Regenerate the provider's C code with every signature, and ML-DSA's standard identifiers.

Run in the provider's source folder, with the path of liboqs's levels.txt.
"""

import re
import sys
from pathlib import Path
from typing import Any

import yaml

TEMPLATES = Path("oqs-template")
ML_DSA = {
    "mldsa44": {"oid": "2.16.840.1.101.3.4.3.17", "code_point": "0x0904"},
    "mldsa65": {"oid": "2.16.840.1.101.3.4.3.18", "code_point": "0x0905"},
    "mldsa87": {"oid": "2.16.840.1.101.3.4.3.19", "code_point": "0x0906"},
}


def enable_signatures() -> None:
    settings = TEMPLATES / "generate.yml"
    config = yaml.safe_load(settings.read_text(encoding="utf-8"))
    for family in config["sigs"]:
        for variant in family["variants"]:
            # Withdrawn algorithms have no such key.
            if "enable" in variant:
                variant["enable"] = True
            variant.update(ML_DSA.get(variant["name"], {}))
    settings.write_text(yaml.safe_dump(config), encoding="utf-8")


def run_generator(levels: dict[str, int]) -> None:
    """Run upstream's generator without liboqs's documentation, which the crate lacks."""
    source = (TEMPLATES / "generate.py").read_text(encoding="utf-8")
    definitions, marker, rest = source.partition("\nconfig = load_config()")
    code, _, _documentation = rest.partition("\nconfig2 =")
    scope: dict[str, Any] = {}
    exec(definitions, scope)
    scope["get_kem_nistlevel"] = lambda kem: levels[kem["oqs_alg"]]
    scope["get_sig_nistlevel"] = lambda _family, signature: levels[signature["oqs_meth"]]
    exec(marker + code, scope)


if __name__ == "__main__":
    claims = Path(sys.argv[1]).read_text(encoding="utf-8")
    pairs = re.findall(r"method_name = (\w+);\s+\w+->claimed_nist_level = (\d)", claims)
    enable_signatures()
    run_generator({name: int(level) for name, level in pairs})
