"""The resource source as a feed of the contract suite: each message is a new ConfigMap."""

import itertools
import json
from types import SimpleNamespace
from unittest.mock import ANY

from tests.support.brokers import Feed
from tests.support.sources import entry


class ResourceFeed(Feed):
    kind = "resource"
    has_body = False

    def __init__(self, cluster):
        self.cluster, self.name, self.address = cluster, cluster.namespace(), "127.0.0.1"
        # Killed, since an API server with open watches takes a minute to stop.
        self.server = SimpleNamespace(port=cluster.apiserver.port, stop=cluster.apiserver.kill, start=self._start)
        self._numbers, self._version = itertools.count(), 0

    def _start(self):
        self.cluster.apiserver.start()
        self.cluster.wait_ready()

    def source(self, **changes):
        return entry(
            "resource", version="v1", resource="configmaps", namespace=self.name, eventTypes=["ADD"], **changes
        )

    async def send(self, *bodies):
        for body in bodies:
            wanted = {"metadata": {"name": f"m{next(self._numbers):04}"}, "data": {"json": body.decode()}}
            made = self.cluster.post(f"/api/v1/namespaces/{self.name}/configmaps", wanted)
            self._version = int(made["metadata"]["resourceVersion"])

    def bodies(self, recorder):
        return [json.loads(data["body"]["data"]["json"]) for data in recorder.data]

    def shape(self, body):
        made = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": ANY, "data": {"json": json.dumps(body)}}
        return {"type": "ADD", "body": made, "oldBody": None, "group": "", "version": "v1", "resource": "configmaps"}

    def has_saved_all(self, recorder):
        return int(recorder.saved["version"]) >= self._version
