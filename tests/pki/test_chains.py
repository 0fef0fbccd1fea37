"""Chains as servers really send them, and as people save them."""

import asyncio
import hashlib
from dataclasses import replace
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, pkcs7, pkcs12
from pyasn1.codec.der.decoder import decode
from pyasn1.codec.der.encoder import encode
from pyasn1_modules import rfc5280

from certificates import LEAF, MIDDLE, ROOT, certificate_pem, issue, key_pem
from pqshake import software
from pqshake.common.subprocesses import ToolError
from pqshake.drivers import costs
from pqshake.drivers.credentials import shared_pki
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.engine.local.loopback import loopback_site
from pqshake.model import own_chain
from pqshake.model.arm import Arm
from pqshake.pki import pem, reissue

CHAIN = certificate_pem(LEAF, MIDDLE)
OTHER = issue("Other")
OLD_KEY, NEW_KEY = (issue("Middle", ROOT, key_ids=True) for _ in range(2))
CROSS_SIGNED = issue("Middle", OTHER, key=MIDDLE[1])


def der(issued):
    return issued[0].public_bytes(Encoding.DER)


def arm_with(folder, content, **keys):
    (folder / "chain.pem").write_bytes(content)
    return Arm(certificate=folder / "chain.pem", **keys)


def bundle(encoding):
    return pkcs7.serialize_certificates([MIDDLE[0], LEAF[0]], encoding)


def at(address):
    return issue("", MIDDLE, names=[x509.IPAddress(ip_address(address))])


@pytest.mark.parametrize(
    "content",
    [
        bundle(Encoding.PEM),
        bundle(Encoding.DER),
        bundle(Encoding.PEM).replace(b"PKCS7", b"CERTIFICATE"),
        b"CONNECTED(00000003)\n---\nCertificate chain\n 0 s:CN = shop\n" + CHAIN + b"---\n",
        key_pem(LEAF) + CHAIN + key_pem(MIDDLE),
    ],
    ids=["PKCS #7", "binary PKCS #7", "from a Windows CA", "from s_client", "with keys"],
)
def test_the_public_text_is_the_certificates_alone_with_the_leaf_first(tmp_path, content):
    (tmp_path / "chain").write_bytes(content)
    assert pem.public_text(tmp_path / "chain").encode() == CHAIN


def test_the_leaf_of_a_bundle_is_found_among_strangers(tmp_path):
    content = pkcs7.serialize_certificates(
        [issue("Stray", ROOT)[0], MIDDLE[0], LEAF[0]], Encoding.DER
    )
    assert own_chain.copied(arm_with(tmp_path, content))[0][0].der == der(LEAF)


def test_an_address_that_is_also_written_as_a_dns_name_is_the_host(tmp_path):
    names = [x509.DNSName("192.0.2.7"), x509.IPAddress(ip_address("192.0.2.7"))]
    arm = arm_with(tmp_path, certificate_pem(issue("", MIDDLE, names=names)))
    assert own_chain.read(arm.certificate).host_name == "192.0.2.7"


def test_one_certificate_may_be_binary(tmp_path):
    assert arm_with(tmp_path, der(LEAF)).issuers == ("ecdsap384",)


def test_a_fingerprint_is_that_of_the_certificates_as_tidy_pem(tmp_path):
    label = arm_with(tmp_path, CHAIN.replace(b"\n", b"\r\n")).columns()["certificate"]
    assert label == f"copy of chain.pem ({hashlib.sha256(CHAIN).hexdigest()[:6]})"


SENT = {
    "leaf-twice": (LEAF, LEAF, MIDDLE),
    "issuer-twice": (LEAF, MIDDLE, MIDDLE),
    "stranger": (LEAF, OTHER, MIDDLE),
    "cross-signed": (LEAF, MIDDLE, CROSS_SIGNED),
    "expired-extra": (LEAF, MIDDLE, issue("Old", days_left=-1)),
    "past-the-root": (LEAF, ROOT, MIDDLE, OTHER),
    "roots-in-a-circle": (LEAF, MIDDLE, issue("Root", MIDDLE, key=ROOT[1])),
    "older-key-first": (issue("*.shop.test", NEW_KEY, key_ids=True), OLD_KEY, NEW_KEY),
    "old-leaf": (LEAF, issue("*.shop.test", MIDDLE), MIDDLE),
    "self-signed-twice": (issue("own.test"),) * 2,
    "own-ip": (issue("", names=[x509.IPAddress(ip_address("192.0.2.7"))]),),
    "own-accent": (issue("Café", names=[x509.DNSName("cafe.test")]),),
    "ipv4": (at("192.0.2.7"), MIDDLE),
    "ipv6": (at("2001:db8::7"), MIDDLE),
}


@pytest.fixture(scope="module")
def handshakes(tmp_path_factory):
    """For each chain: with its key, copied, and under ML-DSA issuers."""
    folder = tmp_path_factory.mktemp("chains")
    arms = {}
    for name, sent in SENT.items():
        (folder / name).write_bytes(certificate_pem(*sent))
        (folder / f"{name}.key").write_bytes(key_pem(sent[0]))
        ways = ({"key": folder / f"{name}.key"}, {}, {"issuer": "mldsa44"})
        arms[name] = [Arm(certificate=folder / name, **keys) for keys in ways]

    async def connect(site):
        every = [arm for ways in arms.values() for arm in ways]
        held, refused = await shared_pki(site.installed, site.work).prepare(every)
        client = TimingClient(site)
        assert (refused, await client.start(every)) == ({}, {})

        async def outcome(arm):
            done = await client.attempt(replace(costs.loopback(site, arm), client=site.clients[0]))
            return done.columns["error"], pem.read_certificates(held[arm].server.chain)

        return {name: [await outcome(arm) for arm in ways] for name, ways in arms.items()}

    async def main():
        async with loopback_site(software.ensure(["tls"]), deadline_ms=20_000) as site:
            return await site.processes.guard(connect(site))

    return asyncio.run(main())


@pytest.mark.parametrize("name", SENT)
def test_every_certificate_is_sent_and_the_client_verifies_the_chain(handshakes, name):
    errors, (own, copy, renewed) = zip(*handshakes[name], strict=True)
    assert errors == ("", "", "")
    assert own == tuple(map(der, SENT[name]))
    assert len(own) == len(copy) == len(renewed)
    # ECDSA signatures vary by a few bytes, and an issuer without a name gets one.
    assert abs(sum(map(len, copy)) - sum(map(len, own))) < (40 if name == "own-ip" else 20)
    assert min(map(len, renewed)) > 2420


def test_a_note_counts_what_no_client_needs_and_a_shorter_chain_leaves_it_out(tmp_path):
    content = certificate_pem(*SENT["leaf-twice"])
    arm = arm_with(tmp_path, content, issuer="mldsa44")
    assert (arm.chain, arm.issuers) == (3, ("mldsa44", "mldsa44"))
    assert "Of its 3 certificates, a client needs 2" in arm.modelled()["certificate"]
    path, extras = own_chain.copied(arm_with(tmp_path, content, chain=2))
    assert ([each.der for each in path], extras) == ([der(LEAF), der(MIDDLE)], ())


def with_oid(oid, *, in_key):
    whole = decode(der(LEAF), rfc5280.Certificate())[0]
    signed = whole["tbsCertificate"]
    algorithm = rfc5280.AlgorithmIdentifier()
    algorithm["algorithm"] = oid
    if in_key:
        signed["subjectPublicKeyInfo"]["algorithm"] = algorithm
    else:
        signed["signature"] = whole["signatureAlgorithm"] = algorithm
    return encode(whole)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (certificate_pem(MIDDLE, ROOT), "holds only CA certificates"),
        (certificate_pem(issue("R11", ROOT)), "holds only CA certificates"),
        (certificate_pem(ROOT, MIDDLE), "holds only CA certificates"),
        (certificate_pem(ROOT, MIDDLE, LEAF), "put the server's certificate first"),
        (
            with_oid("1.3.6.1.5.5.7.6.45", in_key=True),
            r"MLDSA65-ECDSA-P256 \(composite ML-DSA\).*--set signature=mldsa65_p256",
        ),
        (with_oid("1.3.6.1.5.5.7.6.39", in_key=False), "MLDSA44-Ed25519.*issuer=mldsa44_ed25519"),
        (with_oid("2.16.840.1.114027.80.9.1.3", in_key=True), "composite ML-DSA"),
        (
            pkcs12.serialize_key_and_certificates(b"", LEAF[1], LEAF[0], [], NoEncryption()),
            "openssl pkcs12",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_what_the_file_holds(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        arm_with(tmp_path, content)


def test_a_damaged_extension_of_an_issuer_ends_in_a_message():
    damaged = der(NEW_KEY).replace(b"\x30\x16\x80\x14", b"\x30\x16\x80\x15")
    signer = reissue.Signer(der(ROOT), 0, None)
    with pytest.raises(ToolError, match="cannot be copied"):
        asyncio.run(reissue.reissue([signer] * 3, [der(LEAF), damaged], [], 0))


def test_each_composite_leads_to_a_signature_that_runs():
    assert list(own_chain._COMPOSITES)[-1] == "1.3.6.1.5.5.7.6.54"
    for name, _, nearest in (each.partition("=") for each in own_chain._COMPOSITES.values()):
        assert name[:7].lower() in nearest
        assert Arm(signature=nearest).why_unsupported() is None
