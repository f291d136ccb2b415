"""Logging in to Amazon MSK as an IAM identity: SASL/OAUTHBEARER, with a presigned URL for the token."""

import base64

from aiobotocore.session import get_session
from aiokafka.abc import AbstractTokenProvider
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest

from tocsin import __version__
from tocsin.clients.aws import aws_errors
from tocsin.core.errors import TocsinError

_TOKEN_SECONDS = 900


class MskTokens(AbstractTokenProvider):  # type: ignore[misc]
    """Signs with the pod's own identity, as the AWS SDK finds it."""

    def __init__(self, region: str) -> None:
        self._region = region
        self._session = get_session()
        self._session.set_config_variable("region", region)

    async def token(self) -> str:
        with aws_errors():
            if (credentials := await self._session.get_credentials()) is None:
                raise TocsinError("found no AWS credentials for awsMskIamAuth")
            keys = await credentials.get_frozen_credentials()
        url = f"https://kafka.{self._region}.amazonaws.com/"
        request = AWSRequest("GET", url, params={"Action": "kafka-cluster:Connect"})
        SigV4QueryAuth(keys, "kafka-cluster", self._region, _TOKEN_SECONDS).add_auth(request)
        # The broker wants a user agent, outside of what is signed.
        request.params = {"User-Agent": f"tocsin/{__version__}"}
        return base64.urlsafe_b64encode(request.prepare().url.encode()).decode().rstrip("=")
