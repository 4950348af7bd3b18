"""The certificate authority with which the sandboxes' proxy reads HTTPS requests.

Each process makes its own, and keeps the key in memory. Only the sandboxes of that process trust it.
"""

import ssl
import tempfile
import threading
from datetime import UTC, datetime
from functools import cache, lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fullbench.host import remote_hosts

_authority_lock = threading.Lock()
_ISSUER = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Fullbench sandbox proxy")])
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


def authority() -> str:
    """Returns, as PEM, the certificate of the authority that this process's sandbox proxy signs with."""
    certificate, _ = _authority_and_key()
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


@lru_cache(maxsize=256)
def server_context(host: str) -> ssl.SSLContext:
    """Returns a TLS server context with which the sandbox proxy poses as `host`, in order to read HTTPS requests.

    Its certificate is signed by this process's certificate authority, which the sandboxes trust.
    """
    _, signer = _authority_and_key()
    key = ec.generate_private_key(ec.SECP256R1())
    address = remote_hosts.parse_ip_address(host)
    name = x509.IPAddress(address) if address else x509.DNSName(host)
    certificate = (
        _unsigned(x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "Fullbench")]), key)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, hashes.SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(_as_pem(certificate, key))
        file.flush()
        context.load_cert_chain(file.name)
    return context


def _authority_and_key() -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    with _authority_lock:
        return _make_authority()


@cache
def _make_authority() -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _unsigned(_ISSUER, key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, hashes.SHA256())
    )
    return certificate, key


def _unsigned(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .issuer_name(_ISSUER)
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime(2020, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(2120, 1, 1, tzinfo=UTC))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _as_pem(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> bytes:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem) + private
