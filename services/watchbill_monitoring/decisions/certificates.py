"""Prometheus' client certificate for a Kubermatic cluster."""

from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from k8score import Error
from watchbill_monitoring.api.kinds import Data, digest

CERTIFICATE, KEY, CA = "prometheus-client.crt", "prometheus-client.key", "ca.crt"
_LIFETIME, _RENEW_BEFORE = timedelta(days=365), timedelta(days=30)
_SUBJECT = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "prometheus")])
_UNUSABLE = (KeyError, ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm)


class Issued(NamedTuple):
    """All that we keep of the client Secret."""

    revision: str
    authority: bytes = b""
    """Empty if the certificate is unusable."""
    renew_at: datetime | None = None


def authority(data: Data) -> bytes:
    """The certificate in the Secret `ca`."""
    try:
        [certificate] = x509.load_pem_x509_certificates(data[CA])
    except _UNUSABLE:
        raise Error("the Secret ca must hold exactly one certificate in ca.crt") from None
    return certificate.public_bytes(serialization.Encoding.PEM)


def inspect(data: Data) -> Issued:
    try:
        certificate = x509.load_pem_x509_certificate(data[CERTIFICATE])
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(data[CA]))
        usages = certificate.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
        if (
            certificate.subject == _SUBJECT
            and ExtendedKeyUsageOID.CLIENT_AUTH in usages
            and _private_key(data[KEY]).public_key() == certificate.public_key()
        ):
            return Issued(
                digest(data), authority(data), certificate.not_valid_after_utc - _RENEW_BEFORE
            )
    except (*_UNUSABLE, Error, x509.ExtensionNotFound):
        pass
    return Issued(digest(data))


def issue(ca: Data, now: datetime) -> dict[str, bytes]:
    """A new key and its certificate. Making the key blocks for a while."""
    pem = authority(ca)
    issuer = x509.load_pem_x509_certificate(pem)
    try:
        signer = _private_key(ca["ca.key"])
    except _UNUSABLE:
        raise Error("the Secret ca must hold an RSA key in ca.key") from None
    if signer.public_key() != issuer.public_key():
        raise Error("in the Secret ca, ca.key is not the key of ca.crt")
    key = rsa.generate_private_key(65537, 2048)
    usage = x509.KeyUsage(True, False, True, *[False] * 6)  # signatures and key encipherment
    certificate = (
        x509.CertificateBuilder()
        .subject_name(_SUBJECT)
        .issuer_name(issuer.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(issuer.not_valid_before_utc)
        .not_valid_after(now + _LIFETIME)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    return {
        CERTIFICATE: certificate.public_bytes(serialization.Encoding.PEM),
        KEY: key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        ),
        CA: pem,
    }


def _private_key(pem: bytes) -> rsa.RSAPrivateKey:
    # Testing the primes takes 50 ms a key, and only the seed's own controllers write these.
    key = serialization.load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise TypeError("not an RSA key")
    return key
