"""tocsin operator"""

import json
import os
from enum import StrEnum
from typing import Annotated, Any

import typer

from tocsin import __version__
from tocsin.cli import serving
from tocsin.runtime.process.listening import Address


class PullPolicy(StrEnum):
    ALWAYS = "Always"
    IF_NOT_PRESENT = "IfNotPresent"
    NEVER = "Never"


def _option(name: str, help: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"TOCSIN_{name.upper().replace('-', '_')}", help=help, **more)


def _address(name: str, help: str) -> Any:
    return _option(name, help, parser=Address.parse, metavar="HOST:PORT")


def command(
    image: Annotated[str, _option("image", "The image of EventSource and Sensor pods.")] = f"tocsin:{__version__}",
    image_pull_policy: Annotated[
        PullPolicy, _option("image-pull-policy", "The pull policy of every pod.")
    ] = PullPolicy.IF_NOT_PRESENT,
    image_pull_secrets: Annotated[
        list[str] | None, _option("image-pull-secret", "A pull Secret for every pod. May be repeated.")
    ] = None,
    bus_image: Annotated[str, _option("bus-image", "A NATS image that serves every version.")] = "",
    bus_versions: Annotated[str, _option("bus-versions", "The image for each version.", metavar="JSON")] = "",
    bus_resources: Annotated[str, _option("bus-resources", "Default resources of a bus pod.", metavar="JSON")] = "",
    pod_resources: Annotated[str, _option("pod-resources", "Default resources of other pods.", metavar="JSON")] = "",
    namespaces: Annotated[
        list[str] | None, _option("watch-namespace", "Serve only this namespace. May be repeated.")
    ] = None,
    lease: Annotated[
        str, _option("lease", "The Lease by which replicas elect one to work.", metavar="NAMESPACE/NAME")
    ] = "default/tocsin",
    resync: Annotated[
        float, _option("resync", "Look at each resource at least this often.", metavar="SECONDS", min=1)
    ] = 300,
    service: Annotated[
        str, _option("service", "The operator's own Service.", metavar="NAMESPACE/NAME")
    ] = "default/tocsin",
    viewers_listen: Annotated[
        Address | None, _address("viewers-listen", "Let viewers in here, at the Service's port named viewers.")
    ] = None,
    admission_listen: Annotated[
        Address | None, _address("admission-listen", "Serve the validating webhook here.")
    ] = None,
    max_concurrent_rollouts: Annotated[
        int, _option("max-concurrent-rollouts", "How many resources get a new image or settings at a time.", min=1)
    ] = 10,
    pod_env: Annotated[str, _option("pod-env", "More variables for EventSource and Sensor pods.", metavar="JSON")] = "",
    network_policies: Annotated[
        str, _option("network-policies", "Policies for buses and sensors in each namespace.", metavar="JSON")
    ] = "",
    listen: serving.Listen = serving.DEFAULT_LISTEN,
    log_level: serving.LogLevel = serving.Level.INFO,
    log_format: serving.LogFormat = serving.Format.AUTO,
) -> None:
    """Run the controller, in a pod or with KUBECONFIG."""
    for flag, text in (("--lease", lease), ("--service", service)):
        if not all(text.partition("/")):
            raise typer.BadParameter("write it as NAMESPACE/NAME", param_hint=flag)
    lease_namespace, _, lease_name = lease.partition("/")
    maps = {
        "bus_versions": bus_versions,
        "bus_resources": bus_resources,
        "pod_resources": pod_resources,
        "pod_env": pod_env,
        "network_policies": network_policies,
    }
    given: dict[str, Any] = {name: _json_object(name, text) for name, text in maps.items() if text}

    from tocsin.controller.loop.process import operate
    from tocsin.controller.settings import Settings

    settings = Settings(
        image=image,
        image_pull_policy=image_pull_policy.value,
        image_pull_secrets=tuple(image_pull_secrets or ()),
        bus_image=bus_image,
        namespaces=tuple(namespaces or ()),
        resync_seconds=resync,
        in_cluster="KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG"),
        service=service,
        viewers_listen=viewers_listen,
        admission_listen=admission_listen,
        max_concurrent_rollouts=max_concurrent_rollouts,
        **given,
    )
    serving.start(lambda: operate(settings, listen, (lease_namespace, lease_name)), log_level, log_format)


def _json_object(name: str, text: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text), dict):
            return value
    except ValueError:
        pass
    raise typer.BadParameter("give a JSON object", param_hint=f"--{name.replace('_', '-')}")
