"""Every trigger type. A connector is one file and one row here."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from tocsin.core.lazy_model import Lazy
from tocsin.core.spec import Fault, Spec, Unsupported
from tocsin.triggers.emit import EmitTrigger
from tocsin.triggers.framework.base import Action
from tocsin.triggers.http import HttpTrigger
from tocsin.triggers.log import LogTrigger

if TYPE_CHECKING:
    from tocsin.triggers.kubernetes.k8s import K8sTrigger
else:
    K8sTrigger = Action


class Actions(Spec):
    """Exactly one of these is set."""

    http: HttpTrigger | None = Field(None, description="Send an HTTP request.")
    emit: EmitTrigger | None = Field(None, description="Publish an event that Sensors can depend on.")
    log: LogTrigger | None = Field(None, description="Log the events.")
    k8s: Annotated[K8sTrigger, Lazy("triggers.kubernetes.k8s.K8sTrigger")] | None = Field(
        None, alias="k8s", description="Create, change or delete a Kubernetes object."
    )
    argo_workflow: Annotated[Action, Lazy("triggers.argo_workflow.trigger.ArgoWorkflowTrigger")] | None = Field(
        None, description="Start or steer an Argo Workflow."
    )
    slack: Annotated[Action, Lazy("triggers.slack.SlackTrigger")] | None = Field(
        None, description="Post a message in Slack."
    )
    email: Annotated[Action, Lazy("triggers.email.EmailTrigger")] | None = Field(None, description="Send mail.")
    aws_lambda: Annotated[Action, Lazy("triggers.aws_lambda.AwsLambdaTrigger")] | None = Field(
        None, description="Invoke an AWS Lambda function."
    )
    open_whisk: Annotated[Action, Lazy("triggers.openwhisk.OpenWhiskTrigger")] | None = Field(
        None, description="Invoke an OpenWhisk action."
    )
    custom: Annotated[Action, Lazy("triggers.custom.CustomTrigger")] | None = Field(
        None, description="Call a gRPC server of your own."
    )
    kafka: Annotated[Action, Lazy("triggers.kafka.KafkaTrigger")] | None = Field(
        None, description="Send a message to a Kafka topic."
    )
    nats: Annotated[Action, Lazy("triggers.nats.NatsTrigger")] | None = Field(
        None, description="Publish a message to a NATS subject."
    )
    sql: Annotated[Action, Lazy("triggers.databases.sql.SqlTrigger")] | None = Field(
        None, description="Run a statement on PostgreSQL, MySQL or SQLite."
    )
    cassandra: Annotated[Action, Lazy("triggers.databases.cassandra.CassandraTrigger")] | None = Field(
        None, description="Run a statement on Cassandra or ScyllaDB."
    )
    notify: Annotated[Action, Lazy("triggers.notify.NotifyTrigger")] | None = Field(
        None, description="Send a message to Teams, PagerDuty, Discord and more."
    )
    azure_event_hubs: Annotated[Action, Lazy("triggers.azure.AzureEventHubsTrigger")] | None = Field(
        None, description="Send an event to an Azure event hub."
    )
    azure_service_bus: Annotated[Action, Lazy("triggers.azure.AzureServiceBusTrigger")] | None = Field(
        None, description="Send a message to Azure Service Bus."
    )

    pulsar: Unsupported = Field(None, description="Not supported yet.")

    @property
    def kind(self) -> str:
        """The type's name, as in a manifest."""
        return next(iter(self._given()))

    @property
    def action(self) -> Action:
        return next(iter(self._given().values()))

    def faults(self) -> Iterator[Fault]:
        given = self._given()
        if not given:
            yield Fault((), "say what to do: give one trigger type, such as http, k8s or log")
        elif len(given) > 1:
            yield Fault((), f"a trigger has one type, but this has {' and '.join(given)}: make a trigger for each")

    def _given(self) -> dict[str, Action]:
        blocks = {field.alias or name: getattr(self, name) for name, field in Actions.model_fields.items()}
        return {kind: block for kind, block in blocks.items() if block is not None}
