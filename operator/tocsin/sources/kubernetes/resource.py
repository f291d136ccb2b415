"""The resource source: Kubernetes objects being added, updated and deleted."""

from typing import ClassVar

from tocsin.sources.base import SourceContext
from tocsin.sources.kubernetes.selection import ResourceSelection


class ResourceSource(ResourceSelection):
    """Watches one kind of object. The pod's ServiceAccount must be allowed to list and watch it."""

    needs_kubernetes: ClassVar[bool] = True

    async def run(self, context: SourceContext) -> None:
        from tocsin.clients.kubernetes import Kubernetes
        from tocsin.sources.kubernetes.watch import Watcher

        async with Kubernetes() as cluster:
            api_resource = await cluster.resource_named(self.api_version, self.resource)
            await Watcher(self, context, cluster, api_resource).run()
