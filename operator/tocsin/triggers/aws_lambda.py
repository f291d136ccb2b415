"""The `awsLambda` trigger."""

import base64
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal

import msgspec
from pydantic import Field

from tocsin.clients.aws import AwsCredentials, AwsError, aws_errors, load_aws, open_aws
from tocsin.core.errors import ActionFailed, ActionResult
from tocsin.core.spec import Fault
from tocsin.triggers.framework.base import ATTEMPT_SECONDS, Attempt, PayloadAction, TriggerContext
from tocsin.triggers.framework.policy import Policy

# A function may run for 15 minutes, and giving up earlier would start it a second time.
_LONGEST_RUN_SECONDS = 905


class AwsLambdaTrigger(PayloadAction, AwsCredentials):
    """Invokes a function. An error inside it is a failure."""

    policy_kind = "status"
    sender_fields = ("region", "role_arn", "access_key", "secret_key")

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

    def open_sender(self, context: TriggerContext) -> AbstractAsyncContextManager[Any]:
        return open_aws("lambda", self.region, self.keys(context.secrets), role_arn=self.role_arn)

    async def send(self, sender: Any, attempt: Attempt) -> ActionResult | None:
        context = msgspec.json.encode({"custom": {"firing": attempt.firing.id}})
        try:
            with aws_errors():
                reply = await sender.invoke(
                    FunctionName=self.function_name,
                    InvocationType=self.invocation_type,
                    ClientContext=base64.b64encode(context).decode(),
                    Payload=attempt.body,
                )
                # Read whole, 6 MB at most, so that the connection can be used again.
                async with reply["Payload"]:
                    body = await reply["Payload"].read()
        except AwsError as error:
            if attempt.allows(error.status):
                return None
            raise
        result, status = attempt.body_result(body), reply["StatusCode"]
        if kind := reply.get("FunctionError"):
            request = reply["ResponseMetadata"].get("RequestId", "unknown")
            message = f"the function failed ({kind}): see its log for request {request}"
            raise ActionFailed(message, reply=body, result=result)
        if not attempt.allows(status):
            raise ActionFailed(f"Lambda answered HTTP {status}", status=status, reply=body, result=result)
        return result
