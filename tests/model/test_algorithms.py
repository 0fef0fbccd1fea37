"""Names, selectors, and the tables against the built libraries."""

import asyncio
import os
import re
import socket
import subprocess
from collections import Counter

import pytest

from pqshake import software
from pqshake.drivers.primitives import primitives
from pqshake.model import algorithms

STRENGTH_BITS = {1: 128, 2: 128, 3: 192, 5: 256}


@pytest.fixture(scope="module")
def everything():
    return software.ensure(["tls", "sphincs", "mayo", "cross", "openssl-3.5", "openssl-4.1"])


def names(entries):
    return [entry.name for entry in entries]


def test_there_are_the_providers_algorithms_and_the_classical_ones():
    groups = Counter(entry.kind == "classical" for entry in algorithms.groups())
    signatures = Counter(entry.kind == "classical" for entry in algorithms.select_signatures("all"))
    assert (groups, signatures) == ({False: 53, True: 5}, {False: 89, True: 8})


@pytest.mark.parametrize(
    ("entries", "find"),
    [(algorithms.groups(), algorithms.group), (algorithms.signatures(), algorithms.signature)],
)
def test_no_two_algorithms_share_a_spelling(entries, find):
    for entry in entries:
        assert find(entry.name) == find(entry.name.upper().replace("_", "-")) == entry


@pytest.mark.parametrize(
    ("canonical", "spellings"),
    [
        ("mlkem768", ["ML-KEM-768", "MLKEM768", "ML-KEM768", " ml kem\N{NO-BREAK SPACE}768"]),
        ("mlkem512", ["ML\N{EN DASH}KEM\N{EN DASH}512"]),
        ("X25519MLKEM768", ["x25519_MLKEM768", "X25519+ML-KEM-768"]),
        ("x25519_mlkem512", ["X25519MLKEM512"]),
        ("SecP256r1MLKEM768", ["p256_mlkem768"]),
        ("p384_mlkem1024", ["SecP384r1MLKEM1024"]),
        ("secp256r1", ["prime256v1", "P-256", "ECDHE-P256"]),
        ("x25519_kyber768", ["X25519Kyber768Draft00"]),
        ("kyber512", ["CRYSTALS-Kyber-512"]),
        ("frodo640aes", ["FrodoKEM-640-AES", "Frodo640AES"]),
        ("bikel1", ["BIKE-L1"]),
        ("hqc128", ["HQC-128"]),
    ],
)
def test_groups_are_found_as_studies_and_standards_spell_them(canonical, spellings):
    assert {algorithms.group(text).name for text in spellings} == {canonical}


@pytest.mark.parametrize(
    ("canonical", "spellings"),
    [
        ("mldsa44", ["ML-DSA44", "mlds44"]),
        ("mldsa65", ["ML-DSA-65", "mlds465"]),
        ("mldsa87", ["mlds487"]),
        ("ecdsap256", ["ECDSA-P256", "prime256v1", "ecdsa_secp256r1_sha256"]),
        ("ecdsap521", ["P-521", "secp521r1"]),
        ("rsa2048", ["RSA-2048", "rsa:2048"]),
        ("sphincssha2128fsimple", ["sphincsha2128fsimple", "SPHINCS+-SHA2-128f-simple"]),
        ("p384_sphincsshake192ssimple", ["p384_sphincshake192ssimple"]),
        ("CROSSrsdp128fast", ["CROSS-RSDP-128-fast"]),
        ("falconpadded512", ["Falcon-padded-512"]),
    ],
)
def test_signatures_are_found_as_studies_and_standards_spell_them(canonical, spellings):
    assert {algorithms.signature(text).name for text in spellings} == {canonical}


@pytest.mark.parametrize(
    ("select", "text", "message"),
    [
        (
            algorithms.select_groups,
            "mlkem769",
            "unknown group 'mlkem769'; the nearest is 'mlkem768'",
        ),
        (algorithms.select_groups, "mldsa65", "is a signature, not a group"),
        (algorithms.select_groups, "", "unknown group"),
        (algorithms.select_groups, "ntru*", "no group matches"),
        (algorithms.select_groups, "hybrid levl3", "unknown group"),
        (algorithms.select_signatures, "CROSSrsdp256fast", "oqs-provider does not offer it"),
    ],
)
def test_a_wrong_name_is_explained(select, text, message):
    with pytest.raises(ValueError, match=message):
        select(text)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("mlkem*", ["mlkem512", "mlkem768", "mlkem1024"]),
        ("HQC post-quantum", ["hqc128", "hqc192", "hqc256"]),
        ("classical level 3", ["x448", "secp384r1"]),
        ("Level V hybrid ML-KEM", ["p521_mlkem1024", "p384_mlkem1024"]),
        ("x25519*768", ["X25519MLKEM768", "x25519_kyber768"]),
        ("all", names(algorithms.groups())),
    ],
)
def test_the_words_of_a_selector_narrow_each_other(selector, expected):
    assert names(algorithms.select_groups(selector)) == expected


def test_a_selector_takes_slh_dsa_only_if_it_names_it():
    assert not [e for e in algorithms.select_signatures("post-quantum") if e.family == "SLH-DSA"]
    assert len(algorithms.select_signatures("SLH-DSA")) == 12
    assert len(algorithms.select_signatures("slhdsa*128*")) == 4
    assert algorithms.signature("SLH-DSA-SHA2-128s").stacks == ("openssl-4.1",)


def test_code_points_lead_back_to_names():
    assert algorithms.group_name(0x11EC) == "X25519MLKEM768"
    assert algorithms.group_name(0x1234) == "0x1234"
    assert algorithms.signature_name(0x0905) == "mldsa65"
    assert algorithms.signature_name(0x0804, 384) == "rsa3072"


def openssl(installed, stack_name, *arguments):
    return subprocess.Popen(
        [installed.tool("openssl", stack_name), *arguments],
        env=os.environ | installed.env(stack_name),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


@pytest.mark.optional
@pytest.mark.parametrize(
    ("option", "entries"),
    [("-kem-algorithms", algorithms.groups()), ("-signature-algorithms", algorithms.signatures())],
)
def test_the_table_lists_exactly_what_the_provider_has(everything, option, entries):
    listing, _ = openssl(everything, "oqs", "list", option).communicate()
    provided = re.findall(r"(\w+)(?: })? @ oqsprovider", listing)
    assert sorted(provided) == sorted(
        e.name for e in entries if e.kind != "classical" and "oqs" in e.stacks
    )


def client_hello(installed, stack_name, *options):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with openssl(installed, stack_name, "s_client", "-connect", address, "-tls1_3", *options):
            connection, _ = server.accept()
            with connection, connection.makefile("rb") as stream:
                return stream.read(int.from_bytes(stream.read(5)[3:]))


@pytest.mark.optional
@pytest.mark.parametrize("stack_name", ["oqs", "openssl-3.5", "openssl-4.1"])
def test_signatures_have_the_code_points_that_openssl_sends(everything, stack_name):
    schemes = {
        entry.tls_name(stack_name): entry.code_point
        for entry in algorithms.signatures()
        if stack_name in entry.stacks
    }
    for start in range(0, len(schemes), 25):
        some = list(schemes)[start : start + 25]
        hello = client_hello(everything, stack_name, "-sigalgs", ":".join(some))
        assert b"".join(schemes[name].to_bytes(2) for name in some) in hello


def describe(installed, entries, stack_name="oqs"):
    async def ask():
        async with primitives(installed, stack_name) as tool:
            return [await tool.describe(entry) for entry in entries]

    return zip(entries, asyncio.run(ask()), strict=True)


@pytest.mark.optional
def test_signatures_have_the_identifiers_sizes_and_strength_that_the_libraries_give(everything):
    of_provider = describe(everything, algorithms.select_signatures("all"))
    slh_dsa = describe(everything, algorithms.select_signatures("SLH-DSA"), "openssl-4.1")
    for entry, found in (*of_provider, *slh_dsa):
        given = (found["oid"], int(found["public_key_bytes"]), int(found["signature_bytes"]))
        assert (entry.oid, entry.public_key_bytes, entry.signature_bytes) == given, entry.name
        if entry.kind == "post-quantum":
            assert STRENGTH_BITS[entry.level] == int(found["security_bits"]), entry.name


@pytest.mark.optional
def test_groups_have_the_strength_that_the_libraries_give(everything):
    """Their code points and sizes are checked on the wire, with the TLS driver."""
    for entry, found in describe(everything, algorithms.select_groups("post-quantum")):
        assert STRENGTH_BITS[entry.level] == int(found["security_bits"]), entry.name


@pytest.mark.parametrize("entries", [algorithms.groups(), algorithms.signatures()])
def test_a_hybrid_has_the_family_and_level_of_its_post_quantum_part(entries):
    pure = [entry for entry in entries if entry.kind == "post-quantum"]
    for hybrid in (entry for entry in entries if entry.kind == "hybrid"):
        [part] = [entry for entry in pure if entry.name in hybrid.name.lower()]
        assert (hybrid.family, hybrid.level) == (part.family, part.level)
