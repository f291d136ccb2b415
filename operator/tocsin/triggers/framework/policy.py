"""A trigger's `policy`: what counts as success."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from tocsin.core.backoff import Backoff
from tocsin.core.spec import Duration, Fault, Spec
from tocsin.core.times import HOUR, SECOND
from tocsin.languages.cel import cel_text

ObjectTest = Annotated[str, cel_text("object")]


class StatusPolicy(Spec):
    """For http, awsLambda and openWhisk."""

    allow: list[Annotated[int, Field(ge=100, le=599)]] = Field(
        min_length=1, description="The status codes that mean success, in place of 2xx."
    )


class KubernetesPolicy(Spec):
    """For k8s and argoWorkflow: the attempt lasts until the object reaches a state."""

    labels: dict[str, str] = Field({}, description="Succeed once the object has all of these labels.")
    until: ObjectTest | None = Field(None, description="CEL on object: succeed once it is true.")
    fail_when: ObjectTest | None = Field(None, description="CEL on object: fail as soon as it is true.")
    timeout: Duration | None = Field(None, description="Fail after waiting this long. 1h if until is set.")
    backoff: Backoff | None = Field(None, description="Paces and counts the checks, without until or timeout.")
    error_on_backoff_timeout: bool = Field(False, description="Fail, not succeed, when backoff's checks run out.")

    @property
    def seconds(self) -> float | None:
        """How long to wait, or None if backoff decides."""
        return (self.timeout or HOUR) / SECOND if self.timeout or self.until else None

    @property
    def checks(self) -> Backoff:
        return self.backoff or Backoff.model_validate({})

    @property
    def longest_wait(self) -> float:
        checks = self.checks
        return self.seconds or checks.attempts * max(checks.wait(1, 1), checks.wait(checks.attempts, 1))

    def faults(self) -> Iterator[Fault]:
        if not (self.labels or self.until):
            yield Fault((), "say what to wait for: give labels or until")
        if self.timeout == 0:
            yield Fault(("timeout",), "must be more than 0")
        if self.backoff and self.seconds:
            yield Fault(("backoff",), "has no effect with until or timeout", warning=True)


class Policy(Spec):
    """What counts as success."""

    status: StatusPolicy | None = Field(None, description="The status codes to accept.")
    k8s: KubernetesPolicy | None = Field(None, alias="k8s", description="The state that the object must reach.")


def is_success(status: int, policy: Policy | None) -> bool:
    """Of an HTTP status: one of policy.status.allow, or else 2xx."""
    return status in policy.status.allow if policy and policy.status else 200 <= status < 300
