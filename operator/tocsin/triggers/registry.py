"""Every trigger type. A connector is one file and one row here."""

from collections.abc import Iterator

from pydantic import Field

from tocsin.core.spec import Fault, Spec, Unsupported
from tocsin.triggers.argo_workflow.trigger import ArgoWorkflowTrigger
from tocsin.triggers.aws_lambda import AwsLambdaTrigger
from tocsin.triggers.azure import AzureEventHubsTrigger, AzureServiceBusTrigger
from tocsin.triggers.custom import CustomTrigger
from tocsin.triggers.databases.cassandra import CassandraTrigger
from tocsin.triggers.databases.sql import SqlTrigger
from tocsin.triggers.email import EmailTrigger
from tocsin.triggers.emit import EmitTrigger
from tocsin.triggers.framework.base import Action
from tocsin.triggers.http import HttpTrigger
from tocsin.triggers.kafka import KafkaTrigger
from tocsin.triggers.kubernetes.k8s import K8sTrigger
from tocsin.triggers.log import LogTrigger
from tocsin.triggers.nats import NatsTrigger
from tocsin.triggers.notify import NotifyTrigger
from tocsin.triggers.openwhisk import OpenWhiskTrigger
from tocsin.triggers.slack import SlackTrigger


class Actions(Spec):
    """Exactly one of these is set."""

    http: HttpTrigger | None = Field(None, description="Send an HTTP request.")
    emit: EmitTrigger | None = Field(None, description="Publish an event that Sensors can depend on.")
    log: LogTrigger | None = Field(None, description="Log the events.")
    k8s: K8sTrigger | None = Field(None, alias="k8s", description="Create, change or delete a Kubernetes object.")
    argo_workflow: ArgoWorkflowTrigger | None = Field(None, description="Start or steer an Argo Workflow.")
    slack: SlackTrigger | None = Field(None, description="Post a message in Slack.")
    email: EmailTrigger | None = Field(None, description="Send mail.")
    aws_lambda: AwsLambdaTrigger | None = Field(None, description="Invoke an AWS Lambda function.")
    open_whisk: OpenWhiskTrigger | None = Field(None, description="Invoke an OpenWhisk action.")
    custom: CustomTrigger | None = Field(None, description="Call a gRPC server of your own.")
    kafka: KafkaTrigger | None = Field(None, description="Send a message to a Kafka topic.")
    nats: NatsTrigger | None = Field(None, description="Publish a message to a NATS subject.")
    sql: SqlTrigger | None = Field(None, description="Run a statement on PostgreSQL, MySQL or SQLite.")
    cassandra: CassandraTrigger | None = Field(None, description="Run a statement on Cassandra or ScyllaDB.")
    notify: NotifyTrigger | None = Field(None, description="Send a message to Teams, PagerDuty, Discord and more.")
    azure_event_hubs: AzureEventHubsTrigger | None = Field(None, description="Send an event to an Azure event hub.")
    azure_service_bus: AzureServiceBusTrigger | None = Field(None, description="Send a message to Azure Service Bus.")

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
