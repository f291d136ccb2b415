"""gRPC with no generated code: Argo's few messages are described where they are used."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tocsin.core.errors import TocsinError, needs_extra

_LONGEST_MESSAGE = 8 << 20


class GrpcError(TocsinError):
    """`code` is the status's name, such as UNAVAILABLE."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def load_grpc() -> None:
    with needs_extra("grpc"):
        import google.protobuf.message_factory  # noqa: F401
        import grpc.aio  # noqa: F401


def open_channel(target: str, *, secure: bool, ca: str | None = None, server_name: str = "") -> Any:
    """A grpc.aio channel, which `async with` closes. Without `ca`, a secure one trusts the system's CAs."""
    load_grpc()
    import grpc

    options: list[tuple[str, object]] = [
        ("grpc.max_receive_message_length", _LONGEST_MESSAGE),
        # Else a new channel inherits the reconnection backoff of the one that it replaces.
        ("grpc.use_local_subchannel_pool", 1),
        # Notices a dead peer during a long call. Servers hang up on pings more often than this.
        ("grpc.keepalive_time_ms", 300_000),
    ]
    if not secure:
        return grpc.aio.insecure_channel(target, options)
    if server_name:
        options.append(("grpc.ssl_target_name_override", server_name))
    return grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(ca.encode() if ca else None), options)


@cache
def message_type(**fields: type[bytes | str | bool]) -> Any:
    """A protobuf message class whose fields are numbered from 1, as in `message_type(name=str, payload=bytes)`."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    types = {bytes: field.TYPE_BYTES, str: field.TYPE_STRING, bool: field.TYPE_BOOL}
    file = descriptor_pb2.FileDescriptorProto(name="message.proto", syntax="proto3")
    message = file.message_type.add(name="Message")
    for number, (name, kind) in enumerate(fields.items(), 1):
        message.field.add(name=name, number=number, type=types[kind], label=field.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Message"))


@contextmanager
def grpc_errors(call: str) -> Iterator[None]:
    """Turn a failed call into GrpcError. The server's own words are left out, since they can quote a credential."""
    import grpc

    try:
        yield
    except grpc.aio.AioRpcError as error:
        code = error.code().name
        hint = ": the server is unreachable, or its certificate is not trusted" if code == "UNAVAILABLE" else ""
        raise GrpcError(f"{call} failed with {code}{hint}", code) from None
