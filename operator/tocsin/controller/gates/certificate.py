"""The webhook's certificate. The operator makes and renews it, so the chart renders the same every time."""

import asyncio
import base64
import ssl
import tempfile
from datetime import UTC, datetime

import structlog

from tocsin.clients.kubernetes import ApiResource, Kubernetes, KubernetesError
from tocsin.controller.bus.credentials import credentials_for
from tocsin.controller.children import KINDS
from tocsin.controller.names import MANAGED_BY, MANAGER, Manifest
from tocsin.core.errors import describe

log = structlog.get_logger()

CONFIGURATIONS = ApiResource(
    "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration", False
)
_LOOK_SECONDS, _RETRY_SECONDS = 20, 2


class WebhookCertificate:
    """Every replica keeps it. They agree through one Secret, which only one of them can be the first to write."""

    def __init__(self, api: Kubernetes, service: str) -> None:
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._api, self._served = api, ""
        self._namespace, _, self._service = service.partition("/")

    async def keep(self) -> None:
        told = ""
        while True:
            try:
                await self._look()
                told = ""
            except KubernetesError as error:
                if error.status != 409 and told != describe(error):
                    log.warning("the webhook checks nothing until it has a certificate", cause=describe(error))
                told = describe(error)
            await asyncio.sleep(_RETRY_SECONDS if told else _LOOK_SECONDS)

    async def _look(self) -> None:
        # The configuration belongs to no namespace, so its name says whose it is.
        configuration = await self._api.get(CONFIGURATIONS, None, f"{self._service}.{self._namespace}")
        data = await self._stored(configuration)
        if data["tls.crt"] != self._served:
            with tempfile.NamedTemporaryFile("w") as file:
                print(data["tls.key"], data["tls.crt"], sep="\n", file=file, flush=True)
                self.context.load_cert_chain(file.name)
            self._served = data["tls.crt"]
        bundle, webhooks = _encoded(data["ca.crt"]), configuration.get("webhooks", [])
        if any(each["clientConfig"].get("caBundle") != bundle for each in webhooks):
            change = {"webhooks": [{"name": each["name"], "clientConfig": {"caBundle": bundle}} for each in webhooks]}
            name, strategic = configuration["metadata"]["name"], "application/strategic-merge-patch+json"
            await self._api.patch(CONFIGURATIONS, None, name, change, content_type=strategic)

    async def _stored(self, configuration: Manifest) -> dict[str, str]:
        name, host = f"{self._service}-webhook", f"{self._service}.{self._namespace}.svc"
        secret = await self._api.find(KINDS["Secret"], self._namespace, name)
        encoded = (secret or {}).get("data") or {}
        stored = {key: base64.b64decode(value).decode(errors="replace") for key, value in encoded.items()}
        try:
            credentials = credentials_for(host, stored, datetime.now(UTC))
        except ValueError:
            credentials = credentials_for(host, {}, datetime.now(UTC))
        data = {key: value for key, value in credentials.server_data.items() if key != "password"}
        if not data.items() <= stored.items():
            # It goes when the configuration does.
            owner = {"apiVersion": CONFIGURATIONS.api_version, "kind": CONFIGURATIONS.kind}
            owner |= {field: configuration["metadata"][field] for field in ("name", "uid")}
            metadata = {"name": name, "namespace": self._namespace, "labels": {MANAGED_BY: MANAGER}}
            body: Manifest = {"data": {key: _encoded(value) for key, value in data.items()}}
            body["metadata"] = metadata | {"ownerReferences": [owner]}
            if secret is None:
                await self._api.create(KINDS["Secret"], body)
            else:
                body["metadata"]["resourceVersion"] = secret["metadata"]["resourceVersion"]
                await self._api.patch(KINDS["Secret"], self._namespace, name, body)
        return data


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
