"""Timestamps and OCSP responses: right by another library's reading, and checked by the client."""

import asyncio
import hashlib
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509 import ocsp

from pqshake import software
from pqshake.drivers import costs, credentials
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.engine.local.loopback import loopback_site
from pqshake.model.arm import Arm
from pqshake.pki import pem
from pqshake.pki.authority import Authority

ARM = Arm(signature="ecdsap256", chain=2, scts=2, ocsp=True)
ECDSA = ec.ECDSA(hashes.SHA256())


def on_loopback(work):
    async def main():
        async with loopback_site(software.ensure(["tls"]), deadline_ms=20_000) as site:
            return await site.processes.guard(
                work(site, credentials.shared_pki(site.installed, site.work))
            )

    return asyncio.run(main())


def key_hash(certificate):
    key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(key).digest()


@pytest.fixture(scope="module")
def files():
    async def work(_, authority):
        server = (await authority.prepare([ARM]))[0][ARM].server
        return [path.read_bytes() for path in (server.chain, server.logs, server.ocsp)]

    return on_loopback(work)


def test_each_timestamp_is_a_logs_signature_over_the_precertificate(files):
    (leaf, issuer), logs = map(x509.load_pem_x509_certificates, files[:2])
    kind = x509.PrecertificateSignedCertificateTimestamps
    fields = leaf.tbs_precertificate_bytes
    entry = b"\0\1" + key_hash(issuer) + len(fields).to_bytes(3) + fields + b"\0\0"
    assert len(logs) == 2
    for stamp, log in zip(leaf.extensions.get_extension_for_class(kind).value, logs, strict=True):
        assert stamp.log_id == key_hash(log)
        time_ms = round((stamp.timestamp - stamp.timestamp.min.replace(1970)).total_seconds() * 1e3)
        log.public_key().verify(stamp.signature, b"\0\0" + time_ms.to_bytes(8) + entry, ECDSA)


def test_the_response_is_the_issuers_word_that_the_leaf_is_good(files):
    leaf, issuer = x509.load_pem_x509_certificates(files[0])
    response = ocsp.load_der_ocsp_response(files[2])
    assert response.certificate_status == ocsp.OCSPCertStatus.GOOD
    assert response.serial_number == leaf.serial_number
    issuer.public_key().verify(response.signature, response.tbs_response_bytes, ECDSA)


def test_the_client_refuses_a_wrong_signature_on_either(monkeypatch):
    sound, stapled, stamped = (
        Arm(signature="mldsa44", **keys)
        for keys in ({"ocsp": True, "scts": 1}, {"ocsp": True}, {"scts": 2})
    )
    sign = Authority._sign

    async def second_log_signs_wrongly(authority, key, digest, message):
        second = await authority.plain("log 1 CA", credentials._keys("oqs", "mldsa44"))
        return await sign(authority, key, digest, message + b"!" * (key == second.key))

    async def work(site, authority):
        held, _ = await authority.prepare([sound, stapled, stamped])
        assert len(pem.read_certificates(held[stamped].server.logs)) == 2
        response = held[stapled].server.ocsp.read_bytes()
        held[stapled].server.ocsp.write_bytes(response[:-99] + bytes(99))
        client = TimingClient(site)
        assert not await client.start(list(held))
        attempts = (replace(costs.loopback(site, arm), client=site.clients[0]) for arm in held)
        return [(await client.attempt(attempt)).columns["error"] for attempt in attempts]

    monkeypatch.setattr(Authority, "_sign", second_log_signs_wrongly)
    errors = on_loopback(work)
    assert errors[0] == ""
    assert "invalid status response" in errors[1]
    assert "no valid SCTs" in errors[2]
