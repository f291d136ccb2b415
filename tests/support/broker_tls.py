"""A CA, and one certificate from it that serves for 127.0.0.1 as a server and as a client."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def ref(key):
    return {"name": "login", "key": key}


MUTUAL_TLS = {"caCertSecret": ref("ca"), "clientCertSecret": ref("cert"), "clientKeySecret": ref("key")}
BASIC_AUTH = {"username": ref("username"), "password": ref("password")}
USERNAME, PASSWORD = "tocsin", "s3cr:t/p@ss%w0rd"
WRONG_PASSWORD = "not-the-password"


class Pki:
    """`ca`, `cert` and `key` are files; `secrets` has them, and the login that the guarded servers take."""

    def __init__(self, folder):
        ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        signing = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        pem = serialization.Encoding.PEM
        texts = {
            "ca": _issue("Test CA", ca_key, ca_key, x509.BasicConstraints(True, None), signing).public_bytes(pem),
            "cert": _issue("loopback", key, ca_key, loopback).public_bytes(pem),
            "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self.secrets = {"login/username": USERNAME, "login/password": PASSWORD}
        for name, text in texts.items():
            (folder / f"{name}.pem").write_bytes(text)
            self.secrets[f"login/{name}"] = text.decode()
        self.ca, self.cert, self.key = (folder / f"{name}.pem" for name in texts)
        self.wrong_password = self.secrets | {"login/password": WRONG_PASSWORD}


def _issue(name, key, ca_key, *extensions):
    now = datetime.now(UTC)
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={common}") for common in (name, "Test CA"))
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
    )
    for extension in (*extensions, *identifiers):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(ca_key, hashes.SHA256())
