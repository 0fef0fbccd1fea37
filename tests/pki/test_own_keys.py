"""Private keys in each form that tools write, on the default stack."""

import os
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from pyasn1.codec.der.decoder import decode
from pyasn1.codec.der.encoder import encode
from pyasn1.type import univ
from pyasn1_modules import rfc5208

from certificates import ROOT, certificate_pem, issue
from optional import if_optional
from pqshake import software
from pqshake.pki import pem
from runs import measure

SEED = bytes(range(32))
EXPANDED_BYTES = 2560
FORMS_OF_3_5 = ["seed-only", "priv-only", "seed-priv", "bare-seed", "bare-priv"]


def openssl(name, *arguments):
    built = software.ensure(["tls" if name == "oqs" else name])
    command = [built.tool("openssl", name), *arguments]
    return subprocess.check_output(command, env=os.environ | built.env(name), text=True)


def self_signed(name, key):
    return openssl(name, "req", "-x509", "-key", key, "-subj", "/CN=shop.test")


def provider_key(path):
    path.write_text(openssl("oqs", "genpkey", "-algorithm", "mldsa44"))
    return decode(pem.der_of(path.read_text()), rfc5208.PrivateKeyInfo())[0]


def standard_forms(folder):
    """The expanded key is all that is read when both are there, so any seed will do."""
    own = provider_key(folder / "key")
    certificate = self_signed("oqs", folder / "key")

    def file(key, *, with_seed=False):
        expanded = bytes(decode(key["privateKey"])[0])[:EXPANDED_BYTES]
        both = univ.SequenceOf(componentType=univ.OctetString())
        both.extend([SEED, expanded])
        key = key.clone(cloneValueFlag=True)
        key["privateKey"] = encode(both if with_seed else univ.OctetString(expanded))
        return certificate + pem.block("PRIVATE KEY", encode(key))

    return {
        "provider": certificate + (folder / "key").read_text(),
        "expanded": file(own),
        "both": file(own, with_seed=True),
        "stranger": file(provider_key(folder / "other")),
    }


def written_by_3_5(folder, form):
    key = folder / "key-3.5"
    if not key.exists():
        key.write_text(openssl("openssl-3.5", "genpkey", "-algorithm", "ML-DSA-65"))
    text = openssl("openssl-3.5", "pkey", "-in", key, "-provparam", f"ml-dsa.output_formats={form}")
    return self_signed("openssl-3.5", key) + text


def ed25519_version_2(opening, before_public_key):
    issued = issue("shop.test", ROOT, key=ed25519.Ed25519PrivateKey.from_private_bytes(SEED))
    key = bytes.fromhex(f"{opening}020101300506032b657004220420{SEED.hex()}{before_public_key}")
    key += issued[1].public_key().public_bytes_raw()
    return certificate_pem(issued).decode() + pem.block("PRIVATE KEY", key)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    files = {
        **standard_forms(folder),
        **{form: written_by_3_5(folder, form) for form in if_optional(FORMS_OF_3_5)},
        "version-2": ed25519_version_2("3051", "812100"),
        # As older versions of the ring library write it.
        "version-2-explicit": ed25519_version_2("3053", "a123032100"),
    }
    for name, text in files.items():
        (folder / f"{name}.pem").write_text(text)
    run = measure(folder, f"samples = 1\ncertificate = {[f'{name}.pem' for name in files]}")
    return {row["certificate"].partition(".pem")[0]: row for row in run.rows()}


@pytest.mark.parametrize(
    ("form", "signature"),
    [
        *((form, "mldsa44") for form in ("provider", "expanded", "both")),
        *((form, "mldsa65") for form in if_optional(FORMS_OF_3_5)),
        *((form, "ed25519") for form in ("version-2", "version-2-explicit")),
    ],
)
def test_a_key_in_a_standard_form_signs_the_handshake(outcomes, form, signature):
    found = outcomes[form]
    assert (found["status"], found["error"], found["negotiated_signature"]) == ("ok", "", signature)


def test_an_expanded_key_of_another_certificate_is_refused(outcomes):
    assert outcomes["stranger"]["status"] == "unsupported"
    assert "the key does not belong to the certificate" in outcomes["stranger"]["error"]
