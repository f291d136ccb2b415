"""The `awsLambda` trigger."""

import base64
from collections.abc import Iterator
from functools import partial
from typing import Literal

import msgspec
from pydantic import Field

from tocsin.clients.aws import AwsCredentials, AwsError, aws_errors, load_aws, open_aws
from tocsin.core.errors import ActionFailed
from tocsin.core.spec import Fault
from tocsin.triggers.framework.base import ATTEMPT_SECONDS, Attempt, PayloadAction, refusal
from tocsin.triggers.framework.policy import Policy

# A function may run for 15 minutes, and giving up earlier would start it a second time.
_LONGEST_RUN_SECONDS = 905


class AwsLambdaTrigger(PayloadAction, AwsCredentials):
    """Invokes a function. An error inside it is a failure."""

    policy_kind = "status"

    function_name: str = Field(min_length=1, description="The function's name or ARN.")
    invocation_type: Literal["RequestResponse", "Event", "DryRun"] = Field(
        "RequestResponse", description="RequestResponse waits for the result; Event only queues the call."
    )

    def faults(self) -> Iterator[Fault]:
        yield from PayloadAction.faults(self)
        yield from AwsCredentials.faults(self)

    def load_client(self) -> None:
        load_aws()

    def seconds_allowed(self, policy: Policy | None) -> float:
        return _LONGEST_RUN_SECONDS if self.invocation_type == "RequestResponse" else ATTEMPT_SECONDS

    async def perform(self, attempt: Attempt) -> None:
        keys = self.keys(attempt.secrets)
        opener = partial(open_aws, "lambda", self.region, keys, role_arn=self.role_arn)
        context = msgspec.json.encode({"custom": {"firing": attempt.firing.id}})
        async with attempt.client((self.region, self.role_arn, keys), opener) as client:
            try:
                with aws_errors():
                    result = await client.invoke(
                        FunctionName=self.function_name,
                        InvocationType=self.invocation_type,
                        ClientContext=base64.b64encode(context).decode(),
                        Payload=attempt.body,
                    )
                    # Read, 6 MB at most, so that the connection can be used again.
                    async with result["Payload"]:
                        await result["Payload"].read()
            except AwsError as error:
                if attempt.allows(error.status):
                    return
                raise
        if kind := result.get("FunctionError"):
            request = result["ResponseMetadata"].get("RequestId", "unknown")
            raise ActionFailed(f"the function failed ({kind}): see its log for request {request}")
        if not attempt.allows(result["StatusCode"]):
            raise refusal("Lambda", result["StatusCode"])
