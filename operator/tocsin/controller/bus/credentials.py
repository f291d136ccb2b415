"""A managed bus's password and certificates: made once, kept, and renewed before they expire.

The CA is renewed with the key that it has, so an old and a new certificate each verify under an old and a new CA, and
servers and clients may see a renewal in any order.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

CA_LIFETIME = timedelta(days=3650)
CERTIFICATE_LIFETIME = timedelta(days=730)
_CLOCK_SKEW = timedelta(hours=1)
_CA_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Tocsin bus CA")])
_SERVER_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Tocsin bus")])

# What cannot be made again without locking out running pods. It is kept in two Secrets.
ROOT_KEYS = ("password", "ca.key")


@dataclass(frozen=True, slots=True)
class Credentials:
    password: str
    ca_key: str
    ca_certificate: str
    key: str
    certificate: str

    @property
    def root_data(self) -> dict[str, str]:
        return {"password": self.password, "ca.key": self.ca_key, "ca.crt": self.ca_certificate}

    @property
    def server_data(self) -> dict[str, str]:
        return self.root_data | {"tls.key": self.key, "tls.crt": self.certificate}


def credentials_for(host: str, stored: Mapping[str, str], now: datetime) -> Credentials:
    """What is stored, with whatever is absent or near its end made anew. Raises ValueError on a damaged CA key."""
    ca_key_text = stored.get("ca.key") or _key_text(_new_key())
    ca_key = _load_key(ca_key_text)
    ca_text = stored.get("ca.crt", "")
    if not _serves(ca_text, ca_key_text, ca_key, now):
        ca_text = _issue_ca(ca_key, now)
    key_text, text = stored.get("tls.key", ""), stored.get("tls.crt", "")
    if not (_serves(text, key_text, ca_key, now) and _names(text) == _hosts(host)):
        key = _new_key()
        key_text, text = _key_text(key), _issue_server(key, ca_key, host, now)
    return Credentials(stored.get("password") or secrets.token_urlsafe(32), ca_key_text, ca_text, key_text, text)


def _serves(text: str, key_text: str, ca_key: ec.EllipticCurvePrivateKey, now: datetime) -> bool:
    """Whether the certificate is this key's, signed by this CA, with a third of its life left."""
    try:
        certificate, key = x509.load_pem_x509_certificate(text.encode()), _load_key(key_text)
        ca_key.public_key().verify(certificate.signature, certificate.tbs_certificate_bytes, ec.ECDSA(hashes.SHA256()))
    except (ValueError, InvalidSignature):
        return False
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    return certificate.public_key() == key.public_key() and now < end - (end - start) / 3


def _hosts(host: str) -> list[str]:
    # The Service, each server behind it, and a port-forward.
    return [host, f"*.{host}", "localhost"]


def _names(text: str) -> list[str]:
    extension = x509.load_pem_x509_certificate(text.encode()).extensions.get_extension_for_class
    return extension(x509.SubjectAlternativeName).value.get_values_for_type(x509.DNSName)


def _issue_ca(key: ec.EllipticCurvePrivateKey, now: datetime) -> str:
    builder = (
        _builder(_CA_NAME, key, now, CA_LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
    )
    return _sign(builder, key)


def _issue_server(key: ec.EllipticCurvePrivateKey, ca_key: ec.EllipticCurvePrivateKey, host: str, now: datetime) -> str:
    # The servers also show it to each other, as clients.
    usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    builder = (
        _builder(_SERVER_NAME, key, now, CERTIFICATE_LIFETIME)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name) for name in _hosts(host)]), critical=False)
    )
    return _sign(builder, ca_key)


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, now: datetime, lifetime: timedelta
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(_CA_NAME)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _sign(builder: x509.CertificateBuilder, ca_key: ec.EllipticCurvePrivateKey) -> str:
    authority = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    certificate = builder.add_extension(authority, critical=False).sign(ca_key, hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _key_text(key: ec.EllipticCurvePrivateKey) -> str:
    plain = serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain).decode()


def _load_key(text: str) -> ec.EllipticCurvePrivateKey:
    try:
        key = serialization.load_pem_private_key(text.encode(), password=None)
    except TypeError:
        raise ValueError("the key is encrypted") from None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError("not an elliptic-curve key")
    return key
