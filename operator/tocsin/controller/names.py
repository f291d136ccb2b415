"""The kinds that the operator handles, and the names and labels of what it makes."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from tocsin import __version__

Manifest = dict[str, Any]

API_VERSION = "tocsin.dev/v1alpha1"
PLURALS = {"EventBus": "eventbus", "EventSource": "eventsources", "Sensor": "sensors", "SensorPool": "sensorpools"}
MANAGER = "tocsin"
MANAGED_BY = "app.kubernetes.io/managed-by"
COMPONENT = "app.kubernetes.io/component"
INSTANCE = "app.kubernetes.io/instance"
PARTITION = "tocsin.dev/partition"
# Which of a pool's Deployments.
GROUP = "tocsin.dev/group"
OWNER_UID = "tocsin.dev/owner-uid"
# Argo Events' name for the port of /metrics, which also serves /status.
STATUS_PORT_NAME = "metrics"


class Key(NamedTuple):
    """One of the users' resources."""

    kind: str
    namespace: str
    name: str


def selector(key: Key) -> dict[str, str]:
    return {"app.kubernetes.io/name": "tocsin", INSTANCE: key.name, COMPONENT: key.kind.lower()}


def controller_of(document: Manifest) -> Manifest:
    return next((entry for entry in document["metadata"].get("ownerReferences", []) if entry.get("controller")), {})


def key_of_child(document: Manifest) -> Key | None:
    """By its owner, since an edit may have changed its labels. A pod or an orphan has only those."""
    namespace, labels = document["metadata"]["namespace"], document["metadata"].get("labels", {})
    if (controller := controller_of(document)).get("apiVersion") == API_VERSION and controller["kind"] in PLURALS:
        return Key(controller["kind"], namespace, controller["name"])
    kind = next((kind for kind in PLURALS if kind.lower() == labels.get(COMPONENT)), None)
    return Key(kind, namespace, labels[INSTANCE]) if kind and INSTANCE in labels else None


@dataclass(frozen=True, slots=True)
class Owner:
    key: Key
    uid: str

    @classmethod
    def of(cls, document: Manifest) -> "Owner":
        metadata = document["metadata"]
        return cls(Key(document["kind"], metadata["namespace"], metadata["name"]), metadata["uid"])

    @property
    def labels(self) -> dict[str, str]:
        """Argo Events' labels are among them, so that Services and policies written for it still select the pods."""
        component = self.key.kind.lower()
        return selector(self.key) | {
            MANAGED_BY: MANAGER,
            OWNER_UID: self.uid,
            "controller": f"{component}-controller",
            f"{component}-name": self.key.name,
            "owner-name": self.key.name,
        }

    @property
    def reference(self) -> Manifest:
        return {"apiVersion": API_VERSION, "kind": self.key.kind, "name": self.key.name, "uid": self.uid}

    def child(self, api_version: str, kind: str, name: str, extra: Manifest | None = None, **body: Any) -> Manifest:
        """An object that this resource owns; `extra` holds further labels and annotations."""
        extra = extra or {}
        metadata = {
            "name": name,
            "namespace": self.key.namespace,
            "labels": (extra.get("labels") or {}) | self.labels | {"app.kubernetes.io/version": __version__},
            "ownerReferences": [self.reference | {"controller": True, "blockOwnerDeletion": True}],
        }
        if extra.get("annotations"):
            metadata["annotations"] = extra["annotations"]
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


@dataclass(frozen=True, slots=True)
class BusNames:
    key: Key

    @property
    def stateful_set(self) -> str:
        return f"eventbus-{self.key.name}-js"

    @property
    def service(self) -> str:
        return f"{self.stateful_set}-svc"

    @property
    def config(self) -> str:
        return f"{self.stateful_set}-config"

    @property
    def volume(self) -> str:
        return f"{self.stateful_set}-vol"

    @property
    def root_secret(self) -> str:
        return f"{self.stateful_set}-root"

    @property
    def server_secret(self) -> str:
        return f"{self.stateful_set}-server"

    @property
    def client_secret(self) -> str:
        return f"{self.stateful_set}-client-auth"

    @property
    def host(self) -> str:
        return f"{self.service}.{self.key.namespace}.svc"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def state_id_of(document: Manifest) -> str:
    return str(((document.get("spec") or {}).get("state") or {}).get("id", ""))
