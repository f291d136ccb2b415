"""Credentials and clients for AWS services, shared by Lambda, S3 and SQS."""

import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from pydantic import Field

from tocsin.core.errors import TocsinError, needs_extra
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec

# Lambda's longest run. Callers set their own, shorter deadlines.
_READ_SECONDS = 910
_PROBE_SECONDS = 60


class AwsError(TocsinError):
    """`code` is AWS's word for a refusal, such as AccessDenied, and `status` its HTTP status: "" and 0 if none came."""

    def __init__(self, message: str, code: str = "", status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code, self.status, self.retry_after = code, status, retry_after


class AwsKeys(Spec):
    """Without keys, the SDK's own search applies: the environment, IRSA, Pod Identity, the node's role."""

    access_key: SecretRef | None = Field(None, description="The access key ID. Without it, the pod's own identity.")
    secret_key: SecretRef | None = Field(None, description="The secret access key.")

    def faults(self) -> Iterator[Fault]:
        if bool(self.access_key) != bool(self.secret_key):
            yield Fault((), "give both accessKey and secretKey, or neither")

    def keys(self, secrets: Secrets) -> tuple[str, str] | None:
        if self.access_key and self.secret_key:
            return secrets.read(self.access_key), secrets.read(self.secret_key)
        return None


class AwsCredentials(AwsKeys):
    """A region, and who to be there."""

    region: str = Field(min_length=1, description="The AWS region, such as eu-west-1.")
    role_arn: str = Field("", alias="roleARN", description="A role to assume.")


def load_aws() -> None:
    with needs_extra("aws"):
        import aiobotocore.session  # noqa: F401


@asynccontextmanager
async def open_aws(
    service: str,
    region: str,
    keys: tuple[str, str] | None,
    *,
    session_token: str | None = None,
    role_arn: str = "",
    endpoint: str = "",
    verify: str | None = None,
) -> AsyncIterator[Any]:
    """An aiobotocore client that makes one attempt a call and renews an assumed role. `verify` is a CA file."""
    load_aws()
    from aiobotocore.config import AioConfig
    from aiobotocore.session import get_session

    session = get_session()
    session.set_config_variable("region", region)
    if keys:
        session.set_credentials(*keys, session_token)
    config = AioConfig(
        retries={"total_max_attempts": 1},
        connect_timeout=10,
        read_timeout=_READ_SECONDS,
        max_pool_connections=0,
        connector_args={"socket_factory": _probed_socket},
    )
    with aws_errors():
        if role_arn:
            session = await _in_role(session, role_arn)
        async with session.create_client(
            service, endpoint_url=endpoint or None, verify=verify, config=config
        ) as client:
            yield client


async def _in_role(session: Any, role_arn: str) -> Any:
    """A session whose credentials are the role's, and renew themselves."""
    from aiobotocore import credentials
    from aiobotocore.session import get_session

    if (own := await session.get_credentials()) is None:
        raise AwsError("found no AWS credentials with which to assume roleARN")
    fetcher = credentials.AioAssumeRoleCredentialFetcher(session.create_client, own, role_arn)

    class Provider:
        METHOD = "assume-role"

        async def load(self) -> Any:
            return credentials.AioDeferredRefreshableCredentials(fetcher.fetch_credentials, self.METHOD)

    in_role = get_session()
    in_role.set_config_variable("region", session.get_config_variable("region"))
    in_role.register_component("credential_provider", credentials.AioCredentialResolver([Provider()]))
    return in_role


def _probed_socket(address: Any) -> socket.socket:
    """A Lambda call is silent until it ends, and AWS's NAT gateways drop a connection that is silent for 350 s.

    aiobotocore ignores its `tcp_keepalive` setting, and the system's default would probe only after two hours.
    """
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # macOS has another name for the first.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _PROBE_SECONDS)
    return made


@contextmanager
def aws_errors() -> Iterator[None]:
    """Turn the SDK's errors, whose text can quote a signed request, into AwsError."""
    from botocore.exceptions import BotoCoreError, ClientError

    from tocsin.net.client import retry_after

    try:
        yield
    except ClientError as error:
        code, reply = error.response.get("Error", {}).get("Code", ""), error.response.get("ResponseMetadata", {})
        status = reply.get("HTTPStatusCode", 0)
        wait = retry_after({"Retry-After": reply.get("HTTPHeaders", {}).get("retry-after", "")})
        raise AwsError(f"AWS refused {error.operation_name}: {code} (HTTP {status})", code, status, wait) from None
    except BotoCoreError as error:
        raise AwsError(f"the call to AWS failed: {type(error).__name__}") from None
