"""Avro in Confluent's framing: a zero byte, the ID of a schema in a registry, and the value."""

import asyncio
import io
import json
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import Field

from tocsin.clients.broker import TIMEOUT, explained
from tocsin.clients.kafka.avro_json import compile_reader
from tocsin.core.errors import TocsinError, needs_extra
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Spec
from tocsin.net.auth import BasicAuth

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient

_FRAME = struct.Struct(">bi")
_MOST_SCHEMAS = 1000
_LONGEST_SCHEMA = 4 * 2**20
_SCHEMA_NOT_FOUND = 40403


class AvroMismatch(TocsinError):
    """This value can never be read or written, whatever the registry's health. The text quotes none of it."""


class SchemaRegistry(Spec):
    """A Confluent schema registry that holds Avro schemas."""

    url: str = Field(pattern=r"^https?://\S+$", description="The registry's URL.")
    schema_id: int = Field(
        0, ge=0, lt=2**31, description="The schema that a trigger writes with. A message names its own."
    )
    auth: BasicAuth | None = Field(None, description="HTTP basic authentication.")

    @asynccontextmanager
    async def opened(self, secrets: Secrets) -> AsyncIterator["AvroCodec"]:
        from tocsin.net.client import HttpClient

        async with HttpClient() as http:
            yield AvroCodec(self, secrets, http)


def load_avro() -> None:
    with needs_extra("kafka"):
        import fastavro  # noqa: F401


class _Schema:
    def __init__(self, documents: list[Json]) -> None:
        """The schema's own document comes after those that it refers to."""
        self._documents = documents
        self.read = compile_reader(documents)

    @cached_property
    def for_writing(self) -> Any:
        import fastavro

        named: dict[str, Any] = {}
        return [fastavro.parse_schema(document, named) for document in self._documents][-1]


class AvroCodec:
    """Fetches each schema once: under one ID it never changes."""

    def __init__(self, registry: SchemaRegistry, secrets: Secrets, http: "HttpClient") -> None:
        self._registry, self._secrets, self._http = registry, secrets, http
        self._schemas: dict[int, _Schema] = {}

    async def decode(self, raw: bytes) -> Json:
        """The value in Avro's JSON encoding, as Argo gives it: a union's value stands under its type's name."""
        if len(raw) < _FRAME.size or raw[0]:
            raise AvroMismatch("it does not start with the ID of a schema")
        schema_id = _FRAME.unpack_from(raw)[1]
        schema = await self._schema(schema_id)
        try:
            return schema.read(raw[_FRAME.size :])
        except (ValueError, IndexError, RecursionError):
            raise AvroMismatch(f"it is not a value of schema {schema_id}") from None

    async def encode(self, document: Json) -> bytes:
        import fastavro
        from fastavro.validation import ValidationError

        schema_id = self._registry.schema_id
        schema, encoded = (await self._schema(schema_id)).for_writing, io.BytesIO()
        try:
            fastavro.validate(document, schema)
        except ValidationError as error:
            field = error.errors[0].field or "its top"
            raise AvroMismatch(f"the payload does not fit schema {schema_id} at {field}") from None
        fastavro.schemaless_writer(encoded, schema, document)
        return _FRAME.pack(0, schema_id) + encoded.getvalue()

    async def _schema(self, schema_id: int) -> _Schema:
        if schema_id not in self._schemas:
            with explained("the schema registry"):
                found = await self._fetch(f"schemas/ids/{schema_id}")
                documents = await self._with_references(found, set()) if found else None
            if documents is None:
                raise AvroMismatch(f"the registry has no schema {schema_id}")
            if len(self._schemas) >= _MOST_SCHEMAS:
                self._schemas.clear()
            try:
                self._schemas[schema_id] = _Schema(documents)
            except (ValueError, LookupError, TypeError):
                raise TocsinError(f"schema {schema_id} is not a valid Avro schema") from None
        return self._schemas[schema_id]

    async def _with_references(self, found: Json, fetched: set[str]) -> list[Json]:
        if found.get("schemaType", "AVRO") != "AVRO":
            raise TocsinError(f"a schema is {found['schemaType']}, and only Avro is supported")
        documents = []
        for reference in found.get("references") or ():
            # A schema that has been deleted is still served to those that refer to it.
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}?deleted=true"
            if path not in fetched:
                fetched.add(path)
                if len(fetched) > _MOST_SCHEMAS or not (other := await self._fetch(path)):
                    raise TocsinError(f"the schema {reference['subject']}, which another refers to, cannot be had")
                documents += await self._with_references(other, fetched)
        return [*documents, json.loads(found["schema"])]

    async def _fetch(self, path: str) -> Json:
        """None only if the registry itself says that there is no such schema: a wrong URL must not skip messages."""
        auth = self._registry.auth
        headers = {"Authorization": auth.header(self._secrets)} if auth else {}
        url = f"{self._registry.url.rstrip('/')}/{path}"
        async with asyncio.timeout(TIMEOUT):
            reply = await self._http.send("GET", url, headers, read=_LONGEST_SCHEMA)
        try:
            found = dict(json.loads(reply.body))
        except (ValueError, TypeError):
            found = {}
        if found.get("error_code") == _SCHEMA_NOT_FOUND:
            return None
        if not reply.ok or "schema" not in found:
            raise TocsinError(f"it answered HTTP {reply.status}, with no schema")
        return found
