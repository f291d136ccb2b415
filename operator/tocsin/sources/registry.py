"""Every type of source, by its key in an EventSource. A new connector adds one row."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field

from tocsin.core.lazy_model import Lazy
from tocsin.core.spec import Fault, FieldPath, Spec, Unsupported
from tocsin.net.endpoints import compile_endpoint
from tocsin.sources.base import Source
from tocsin.sources.http.base import HttpSource
from tocsin.sources.http.listener import Listener

_NOT_BUILT = "Not supported yet."
_OWN_PORTS = {7777: "health checks and metrics", 7778: "its console"}


class Sources(Spec):
    """The events of an EventSource: for each type, its entries by event name."""

    bitbucket: dict[str, Annotated[Source, Lazy("sources.http.services.bitbucket.BitbucketSource")]] = Field(
        {}, description="Bitbucket Cloud's webhooks."
    )
    bitbucketserver: dict[
        str, Annotated[Source, Lazy("sources.http.services.bitbucketserver.BitbucketServerSource")]
    ] = Field({}, description="Bitbucket Server's webhooks.")
    calendar: dict[str, Annotated[Source, Lazy("sources.calendar.CalendarSource")]] = Field(
        {}, description="Ticks of an interval or a cron schedule."
    )
    file: dict[str, Annotated[Source, Lazy("sources.files.file.FileSource")]] = Field(
        {}, description="Changes to the files in a folder."
    )
    generator: dict[str, Annotated[Source, Lazy("sources.generator.GeneratorSource")]] = Field(
        {}, description="Made-up events at a steady rate."
    )
    github: dict[str, Annotated[Source, Lazy("sources.http.services.github.GithubSource")]] = Field(
        {}, description="GitHub's webhooks."
    )
    gitlab: dict[str, Annotated[Source, Lazy("sources.http.services.gitlab.GitlabSource")]] = Field(
        {}, description="GitLab's webhooks."
    )
    resource: dict[str, Annotated[Source, Lazy("sources.kubernetes.resource.ResourceSource")]] = Field(
        {}, description="Changes to Kubernetes objects."
    )
    slack: dict[str, Annotated[Source, Lazy("sources.http.services.slack.SlackSource")]] = Field(
        {}, description="A Slack app's events, commands and interactions."
    )
    stripe: dict[str, Annotated[Source, Lazy("sources.http.services.stripe.StripeSource")]] = Field(
        {}, description="Stripe's webhooks."
    )
    webhook: dict[str, Annotated[Source, Lazy("sources.http.webhook.WebhookSource")]] = Field(
        {}, description="HTTP requests, CloudEvents included."
    )
    amqp: dict[str, Annotated[Source, Lazy("sources.brokers.amqp.AmqpSource")]] = Field(
        {}, description="Messages from RabbitMQ, or another AMQP 0-9-1 server."
    )
    generic: dict[str, Annotated[Source, Lazy("sources.brokers.generic.GenericSource")]] = Field(
        {}, description="Events that a gRPC server of yours streams."
    )
    jetstream: dict[str, Annotated[Source, Lazy("sources.brokers.jetstream.JetStreamSource")]] = Field(
        {}, description="Messages of a NATS JetStream stream."
    )
    kafka: dict[str, Annotated[Source, Lazy("sources.brokers.kafka.KafkaSource")]] = Field(
        {}, description="Messages of a Kafka topic."
    )
    mqtt: dict[str, Annotated[Source, Lazy("sources.brokers.mqtt.MqttSource")]] = Field(
        {}, description="Messages on an MQTT topic."
    )
    nats: dict[str, Annotated[Source, Lazy("sources.brokers.nats.NatsSource")]] = Field(
        {}, description="Messages on a core NATS subject."
    )
    redis: dict[str, Annotated[Source, Lazy("sources.brokers.redis.RedisSource")]] = Field(
        {}, description="Messages on Redis channels."
    )
    redis_stream: dict[str, Annotated[Source, Lazy("sources.brokers.redis_stream.RedisStreamSource")]] = Field(
        {}, description="Entries of Redis streams."
    )
    sqs: dict[str, Annotated[Source, Lazy("sources.cloud.sqs.SqsSource")]] = Field(
        {}, description="Messages of an Amazon SQS queue."
    )
    http: dict[str, Annotated[Source, Lazy("sources.polling.http.HttpPollSource")]] = Field(
        {}, description="What an HTTP API answers when it is polled."
    )
    prometheus: dict[str, Annotated[Source, Lazy("sources.polling.prometheus.PrometheusSource")]] = Field(
        {}, description="The series of a Prometheus query."
    )
    sql: dict[str, Annotated[Source, Lazy("sources.polling.sql.SqlSource")]] = Field(
        {}, description="The rows of a query on PostgreSQL, MySQL or SQLite."
    )
    azure_events_hub: dict[str, Annotated[Source, Lazy("sources.cloud.azure_events_hub.AzureEventsHubSource")]] = Field(
        {}, description="Events of an Azure event hub."
    )
    azure_queue_storage: dict[
        str, Annotated[Source, Lazy("sources.cloud.azure_queue_storage.AzureQueueStorageSource")]
    ] = Field({}, description="Messages of an Azure storage queue.")
    azure_service_bus: dict[str, Annotated[Source, Lazy("sources.cloud.azure_service_bus.AzureServiceBusSource")]] = (
        Field({}, description="Messages from Azure Service Bus.")
    )
    minio: dict[str, Annotated[Source, Lazy("sources.cloud.minio.MinioSource")]] = Field(
        {}, description="Changes to the objects in a MinIO bucket."
    )
    pub_sub: dict[str, Annotated[Source, Lazy("sources.cloud.pubsub.PubSubSource")]] = Field(
        {}, description="Messages from Google Cloud Pub/Sub."
    )
    gerrit: dict[str, Annotated[Source, Lazy("sources.http.services.gerrit.GerritSource")]] = Field(
        {}, description="Gerrit's webhooks."
    )
    sns: dict[str, Annotated[Source, Lazy("sources.http.services.sns.SnsSource")]] = Field(
        {}, description="Messages of an Amazon SNS topic."
    )
    storage_grid: dict[str, Annotated[Source, Lazy("sources.http.services.storage_grid.StorageGridSource")]] = Field(
        {}, description="A StorageGRID bucket's notifications."
    )
    sftp: dict[str, Annotated[Source, Lazy("sources.files.sftp.SftpSource")]] = Field(
        {}, description="Changes to the files on an SFTP server."
    )

    emitter: Unsupported = Field(None, description=_NOT_BUILT)
    hdfs: Unsupported = Field(None, description=_NOT_BUILT)
    mns: Unsupported = Field(None, description=_NOT_BUILT)
    nsq: Unsupported = Field(None, description=_NOT_BUILT)
    pulsar: Unsupported = Field(None, description=_NOT_BUILT)

    def entries(self) -> Iterator[tuple[str, str, Source]]:
        """Each entry, after its type's key and its event's name."""
        for name, field in Sources.model_fields.items():
            for event_name, entry in (getattr(self, name) or {}).items():
                yield field.alias or name, event_name, entry

    def faults(self) -> Iterator[Fault]:
        types: dict[str, str] = {}
        for kind, name, _ in self.entries():
            if name in types:
                yield Fault((kind, name), f"the event name {name!r} is also used under {types[name]}: rename one")
            types.setdefault(name, kind)
        if not types:
            yield Fault((), "there are no events: add one, under a type such as webhook or calendar")
        yield from port_clashes(((kind, name), entry) for kind, name, entry in self.entries())


def port_clashes(entries: Iterable[tuple[FieldPath, Source]]) -> Iterator[Fault]:
    """What stops these entries, each after its path, from listening in one process."""
    on_port: dict[int, tuple[str, Listener]] = {}
    on_route: dict[tuple[int, str, str], str] = {}
    for path, entry in entries:
        if not isinstance(entry, HttpSource):
            continue
        name, listener, where = ".".join(map(str, path)), entry.listener, (*path, *entry.listener_path)
        if listener.port in _OWN_PORTS:
            yield Fault(
                (*where, "port"), f"Tocsin uses {listener.port} for {_OWN_PORTS[listener.port]}: choose another"
            )
        first_name, first = on_port.setdefault(listener.port, (name, listener))
        if (first.server_cert_secret, first.server_key_secret) != (
            listener.server_cert_secret,
            listener.server_key_secret,
        ):
            message = f"{first_name} has port {listener.port} with other TLS settings: use the same, or another port"
            yield Fault((*where, "port"), message)
        owner = on_route.setdefault((listener.port, listener.method, compile_endpoint(listener.endpoint).shape), name)
        if owner != name:
            message = f"{owner} already serves {listener.method} {listener.endpoint} on port {listener.port}"
            yield Fault((*where, "endpoint"), f"{message}: change the endpoint or the port")
