"""A trigger's `source`: where its Kubernetes object comes from."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from tocsin.clients.artifacts.base import Artifact, InnerPath, Lender
from tocsin.clients.artifacts.git import GitArtifact
from tocsin.clients.artifacts.text import MAX_ARTIFACT_BYTES, TOO_LARGE, ArtifactError, read_object
from tocsin.clients.aws import AwsKeys, aws_errors, load_aws, open_aws
from tocsin.core.errors import MissingReference, TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import ConfigMapRef, Fault, SecretRef, Spec, Unsupported
from tocsin.net.tls import TlsConfig

FETCH_ATTEMPTS = 5
FIRST_WAIT_SECONDS = 0.2

# Argo Events takes the first of these that is set.
_PLACES = ("s3", "inline", "file", "url", "git", "configmap", "resource")


class FileArtifact(Artifact):
    """A file in the Sensor's pod."""

    path: InnerPath = Field(description="The file's path.")

    @property
    def may_be_secret(self) -> bool:
        """Whether it lies where a pod's Secrets and token are mounted, or where /proc gives a way there."""
        parts = [part for part in Path(self.path).absolute().parts if part.strip("/")]
        return parts[:1] in (["run"], ["proc"], ["dev"]) or parts[:2] == ["var", "run"]

    async def fetch(self, lender: Lender) -> bytes:
        return await asyncio.to_thread(self._read)

    def _read(self) -> bytes:
        # Opening a pipe would hold the thread for ever.
        if not Path(self.path).is_file():
            raise ArtifactError(f"source.file: there is no file {self.path}")
        with Path(self.path).open("rb") as file:
            return file.read(MAX_ARTIFACT_BYTES + 1)


class UrlArtifact(Artifact):
    """A file on a web server."""

    path: str = Field(description="The URL. It must answer 200.")
    verify_cert: bool = Field(True, description="Verify the server's certificate.")

    async def fetch(self, lender: Lender) -> bytes:
        tls = None if self.verify_cert else TlsConfig.model_validate({"insecureSkipVerify": True})
        async with lender.http(tls) as client:
            reply = await client.send("GET", self.path, {}, read=MAX_ARTIFACT_BYTES)
        if reply.status != 200:
            raise ArtifactError(f"source.url: the server answered HTTP {reply.status}")
        return reply.body


class S3Bucket(Spec):
    """One object of a bucket."""

    name: str = Field(description="The bucket's name.")
    key: InnerPath = Field("", description="The object's key.")


class S3Artifact(Artifact, AwsKeys):
    """An object in S3, or a service like it."""

    bucket: S3Bucket = Field(description="The bucket and key.")
    endpoint: str = Field("", description="The service's HOST:PORT. Without it, AWS.")
    region: str = Field("", description="The bucket's region. Without it, us-east-1.")
    insecure: bool = Field(False, description="Use plain HTTP.")
    ca_certificate: SecretRef | None = Field(None, description="The CA to trust, in place of the system's.")
    events: Unsupported = Field(None, description="Not supported: it has no meaning in a trigger.")
    filter: Unsupported = Field(None, description="Not supported: it has no meaning in a trigger.")
    metadata: Unsupported = Field(None, description="Not supported: it has no meaning in a trigger.")

    def load_client(self) -> None:
        load_aws()

    async def fetch(self, lender: Lender) -> bytes:
        keys = self.keys(lender.secrets)
        ca = lender.secrets.read(self.ca_certificate) if self.ca_certificate else ""
        settings = ("s3", self.endpoint, self.region, self.insecure, keys, ca)
        async with lender.client(settings, lambda: self._open(keys, ca)) as client:
            with aws_errors():
                found = await client.get_object(Bucket=self.bucket.name, Key=self.bucket.key)
                async with found["Body"]:
                    if found["ContentLength"] > MAX_ARTIFACT_BYTES:
                        raise ArtifactError(TOO_LARGE)
                    return bytes(await found["Body"].read())

    @asynccontextmanager
    async def _open(self, keys: tuple[str, str] | None, ca: str) -> AsyncIterator[Any]:
        endpoint = self.endpoint
        if endpoint and "://" not in endpoint:
            endpoint = f"{'http' if self.insecure else 'https'}://{endpoint}"
        # botocore takes a CA from a file only.
        with tempfile.NamedTemporaryFile("w", suffix=".pem") as file:
            print(ca, file=file, flush=True)
            verify = file.name if ca else None
            async with open_aws("s3", self.region or "us-east-1", keys, endpoint=endpoint, verify=verify) as client:
                yield client


class ArtifactLocation(Spec):
    """Exactly one place, which holds one object."""

    resource: (
        Annotated[dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})]
        | None
    ) = Field(None, description="The object itself.")
    inline: str | None = Field(None, description="The object, as YAML text.")
    configmap: ConfigMapRef | None = Field(None, description="A key of a ConfigMap that holds the object.")
    file: FileArtifact | None = Field(None, description="A file in the Sensor's pod.")
    url: UrlArtifact | None = Field(None, description="A file on a web server.")
    git: GitArtifact | None = Field(None, description="A file in a Git repository.")
    s3: S3Artifact | None = Field(None, alias="s3", description="An object in a bucket.")

    @property
    def place(self) -> str:
        """The name of the field that counts."""
        return next((name for name in _PLACES if getattr(self, name) is not None), "")

    def faults(self) -> Iterator[Fault]:
        if not self.place:
            yield Fault((), f"say where the object comes from: give one of {', '.join(sorted(_PLACES))}")
        for name in _PLACES:
            if name != self.place and getattr(self, name) is not None:
                yield Fault((name,), f"has no effect, since {self.place} is set too", warning=True)

    def load_client(self) -> None:
        if isinstance(artifact := getattr(self, self.place), Artifact):
            artifact.load_client()

    def written(self) -> dict[str, Any] | None:
        """The object, if it stands in the manifest itself."""
        if self.inline is not None and self.place == "inline":
            return read_object(self.inline)
        return self.resource if self.place == "resource" else None

    def at_hand(self, secrets: Secrets) -> dict[str, Any] | None:
        """The object, if that takes no I/O."""
        try:
            return (
                read_object(secrets.read(self.configmap))
                if self.configmap and self.place == "configmap"
                else self.written()
            )
        except MissingReference:
            return None

    async def fetch(self, lender: Lender) -> dict[str, Any]:
        """The result may be shared: do not change it."""
        if (found := self.written()) is not None:
            return found
        artifact = getattr(self, self.place)
        if isinstance(artifact, ConfigMapRef):
            return read_object(lender.secrets.read(artifact))
        from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

        retrying = AsyncRetrying(
            stop=stop_after_attempt(FETCH_ATTEMPTS),
            wait=wait_exponential(FIRST_WAIT_SECONDS),
            retry=retry_if_exception_type(TocsinError),
            reraise=True,
        )
        # In a thread, since a large file takes PyYAML seconds, and the Sensor's lease must be renewed meanwhile.
        return await asyncio.to_thread(read_object, await retrying(artifact.fetch, lender))
