"""The `tls` block of a connection, and SSL contexts made from Secrets."""

import ssl
import tempfile
from collections.abc import Iterator

from pydantic import Field

from tocsin.core.errors import TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec


class TlsConfig(Spec):
    """TLS for a connection. The server's certificate is verified unless insecureSkipVerify is set."""

    ca_cert_secret: SecretRef | None = Field(None, description="The CA to trust, in place of the system's.")
    client_cert_secret: SecretRef | None = Field(None, description="A client certificate, in PEM.")
    client_key_secret: SecretRef | None = Field(None, description="The client certificate's key, in PEM.")
    enabled: bool = Field(False, description="Use TLS with the system's CAs.")
    insecure_skip_verify: bool = Field(False, description="Accept any server certificate.")

    def faults(self) -> Iterator[Fault]:
        if bool(self.client_cert_secret) != bool(self.client_key_secret):
            yield Fault((), "give both clientCertSecret and clientKeySecret, or neither")
        elif not (self.ca_cert_secret or self.client_cert_secret or self.enabled or self.insecure_skip_verify):
            yield Fault((), "an empty tls block says nothing: set enabled: true, or give caCertSecret")

    def context(self, secrets: Secrets) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(
                cadata=secrets.read(self.ca_cert_secret) if self.ca_cert_secret else None
            )
        except (ssl.SSLError, TypeError):
            raise TocsinError("tls.caCertSecret holds no PEM certificate") from None
        if self.insecure_skip_verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        if self.client_cert_secret and self.client_key_secret:
            load_key_pair(context, secrets.read(self.client_cert_secret), secrets.read(self.client_key_secret))
        return context


def load_key_pair(context: ssl.SSLContext, certificate: str, key: str) -> None:
    def no_passphrase() -> str:
        # OpenSSL would otherwise ask at the terminal, and hold up the whole process.
        raise TocsinError("the key is encrypted: store it with no passphrase")

    # The ssl module reads a key pair from a file only.
    with tempfile.NamedTemporaryFile("w", suffix=".pem") as file:
        file.write(f"{certificate}\n{key}\n")
        file.flush()
        try:
            context.load_cert_chain(file.name, password=no_passphrase)
        except ssl.SSLError:
            raise TocsinError("the certificate and key are not a matching PEM pair") from None
