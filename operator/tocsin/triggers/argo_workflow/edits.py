"""What each Argo Workflows operation does to a Workflow. No I/O: each changes the Workflow that it is given."""

import base64
import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from tocsin.languages.gjson import as_text
from tocsin.triggers.argo_workflow.args import WorkflowArgs
from tocsin.triggers.kubernetes.objects import Object, failure

API_VERSION = "argoproj.io/v1alpha1"
PREFIX = "workflows.argoproj.io/"

Nodes = dict[str, Object]

_TEXT_FIELDS = {"value", "default", "enum", "description"}
_FAILED = ("Failed", "Error")
# Nodes that only hold others.
_HOLDERS = ("DAG", "Steps", "StepGroup", "TaskGroup", "Retry")
_RUN_LABELS = (
    "creator",
    "creator-email",
    "creator-preferred-username",
    "phase",
    "completed",
    "workflow-archiving-status",
)


def from_template(template: Object, now: str) -> Object:
    """The Workflow that a WorkflowTemplate, ClusterWorkflowTemplate or CronWorkflow starts."""
    kind, own = template["kind"], template["metadata"]
    name = own["name"]
    if kind != "CronWorkflow":
        shared = kind == "ClusterWorkflowTemplate"
        label = "cluster-workflow-template" if shared else "workflow-template"
        reference = {"name": name} | ({"clusterScope": True} if shared else {})
        return _workflow(
            {"generateName": f"{name}-", "labels": {PREFIX + label: name}}, {"workflowTemplateRef": reference}
        )
    given = template["spec"].get("workflowMetadata", {})
    instance = {key: value for key, value in own.get("labels", {}).items() if key == PREFIX + "controller-instanceid"}
    owner = {"apiVersion": API_VERSION, "kind": kind, "name": name, "uid": own["uid"]}
    metadata = {
        "generateName": f"{name}-",
        "labels": instance | {PREFIX + "cron-workflow": name} | given.get("labels", {}),
        "annotations": {PREFIX + "scheduled-time": now} | given.get("annotations", {}),
        "finalizers": given.get("finalizers", []),
        "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
    }
    return _workflow(metadata, template["spec"]["workflowSpec"])


def resubmitted(workflow: Object) -> Object:
    old = workflow["metadata"]
    labels = {key: value for key, value in old.get("labels", {}).items() if key not in map(PREFIX.__add__, _RUN_LABELS)}
    metadata = {
        "generateName": old.get("generateName") or f"{old['name']}-",
        "labels": labels | {PREFIX + "resubmitted-from-workflow": old["name"]},
        "annotations": old.get("annotations", {}),
        "ownerReferences": old.get("ownerReferences", []),
    }
    _undo_shutdown(workflow["spec"])
    return _workflow(metadata, workflow["spec"])


def apply_args(workflow: Object, args: WorkflowArgs) -> None:
    metadata, spec = workflow["metadata"], workflow.setdefault("spec", {})
    for holder, field, value in (
        (metadata, "name", args.name),
        (metadata, "generateName", args.generate_name),
        (metadata, "labels", args.labels and (metadata.get("labels") or {}) | args.labels),
        (spec, "entrypoint", args.entrypoint),
        (spec, "serviceAccountName", args.serviceaccount),
        (spec, "priority", args.priority),
    ):
        if value or value == 0:
            holder[field] = value
    if args.parameters:
        for target in filter(None, [workflow.get("status", {}).get("storedWorkflowTemplateSpec")]):
            _set_parameters(target, args.parameters)
        _set_parameters(spec, args.parameters)


def quote_parameters(part: object) -> None:
    """The argo command reads a number or a boolean as text wherever a parameter has one. The API server does not."""
    if isinstance(part, list):
        for item in part:
            quote_parameters(item)
    elif isinstance(part, dict):
        parameters = part.get("parameters")
        for parameter in parameters if isinstance(parameters, list) else ():
            for holder in (parameter, parameter.get("valueFrom")) if isinstance(parameter, dict) else ():
                if isinstance(holder, dict):
                    holder.update({key: _quoted(holder[key]) for key in _TEXT_FIELDS & holder.keys()})
        # These hold the user's own data, in which `parameters` may mean anything.
        quote_parameters([value for key, value in part.items() if key not in ("withItems", "plugin")])


def _quoted(value: object) -> object:
    if isinstance(value, list):
        return [_quoted(item) for item in value]
    return as_text(value) if isinstance(value, int | float) else value


def suspend(workflow: Object) -> None:
    _require_unfinished(workflow, "suspended")
    workflow["spec"]["suspend"] = True


def resume(workflow: Object, args: WorkflowArgs, now: str) -> None:
    if args.selector:
        _end_waiting_nodes(workflow, args, "Succeeded", now)
        return
    workflow["spec"].pop("suspend", None)
    with _nodes(workflow) as nodes:
        for node in _waiting(nodes):
            for output in node.get("outputs", {}).get("parameters", ()):
                if "supplied" in output.get("valueFrom", {}):
                    if "default" not in output["valueFrom"]:
                        raise failure(workflow, f"waits for the output {output['name']}, which has no default")
                    output["value"] = output.pop("valueFrom")["default"]
            node.update(phase="Succeeded", finishedAt=now)


def stop(workflow: Object, args: WorkflowArgs, now: str) -> None:
    if args.selector:
        _end_waiting_nodes(workflow, args, "Failed", now)
        return
    _require_unfinished(workflow, "stopped")
    workflow["spec"]["shutdown"] = "Stop"


def terminate(workflow: Object) -> None:
    _require_unfinished(workflow, "terminated")
    workflow["spec"]["shutdown"] = "Terminate"


def retry(workflow: Object, args: WorkflowArgs, now: str) -> set[str]:
    """Forget the steps that failed, and all after them. Returns their node IDs, whose pods must be deleted."""
    status = workflow.setdefault("status", {})
    restarts = args.restart_successful and args.selector
    if status.get("phase") not in (*_FAILED, *(["Succeeded"] if restarts else [])):
        raise failure(workflow, f"cannot be retried: its phase is {status.get('phase') or 'not set'}")
    with _nodes(workflow) as nodes:
        chosen = {node["id"] for node in nodes.values() if restarts and _selected(node, args)}
        starts = chosen | set(_failed_steps(nodes, chosen))
        on_exit = {
            node["id"] for node in nodes.values() if node["name"].startswith(f"{workflow['metadata']['name']}.onExit")
        }
        forgotten = _with_descendants(nodes, starts) | on_exit
        names = [nodes[start]["name"] for start in starts - on_exit]
        for node_id in forgotten:
            del nodes[node_id]
        for node in nodes.values():
            for links in {"children", "outboundNodes"} & node.keys():
                node[links] = [other for other in node[links] if other not in forgotten]
            # A node's name starts with that of each node that holds it, as in wf[0].build(1).
            inside = tuple(node["name"] + mark for mark in ".[(")
            if node["type"] in _HOLDERS and any(name.startswith(inside) for name in names):
                node.update(phase="Running", message="", startedAt=now, finishedAt=None)
    _mark_running(workflow, now)
    apply_args(workflow, args)
    return forgotten


def _workflow(metadata: Object, spec: Object) -> Object:
    return {"apiVersion": API_VERSION, "kind": "Workflow", "metadata": metadata, "spec": spec}


def _set_parameters(spec: Object, given: dict[str, str]) -> None:
    arguments = spec.setdefault("arguments", {})
    kept = [old for old in arguments.get("parameters", ()) if old.get("name") not in given]
    arguments["parameters"] = [{"name": name, "value": value} for name, value in given.items()] + kept


def _undo_shutdown(spec: Object) -> None:
    spec.pop("shutdown", None)
    # Early versions of Argo terminated a Workflow in this way.
    if spec.get("activeDeadlineSeconds") == 0:
        del spec["activeDeadlineSeconds"]


def _require_unfinished(workflow: Object, verb: str) -> None:
    if workflow.get("status", {}).get("phase") in ("Succeeded", *_FAILED):
        raise failure(workflow, f"cannot be {verb}: it has ended")


def _mark_running(workflow: Object, now: str) -> None:
    labels, status = workflow["metadata"].setdefault("labels", {}), workflow["status"]
    for name in ("completed", "workflow-archiving-status"):
        labels.pop(PREFIX + name, None)
    labels[PREFIX + "phase"] = "Running"
    conditions = [old for old in status.get("conditions", ()) if old.get("type") != "Completed"]
    status.update(phase="Running", message="", startedAt=now, finishedAt=None, persistentVolumeClaims=[])
    status["conditions"] = [*conditions, {"type": "Completed", "status": "False"}]
    _undo_shutdown(workflow["spec"])
    status.get("storedWorkflowTemplateSpec", {}).pop("shutdown", None)


@contextmanager
def _nodes(workflow: Object) -> Iterator[Nodes]:
    """The nodes, to be changed in place. A large Workflow keeps them compressed."""
    status = workflow.get("status", {})
    if status.get("offloadNodeStatusVersion"):
        raise failure(workflow, "keeps its nodes in Argo's database, which only the Argo Server can change")
    if not (packed := status.get("compressedNodes")):
        yield status.get("nodes", {})
        return
    nodes = msgspec.json.decode(gzip.decompress(base64.b64decode(packed)))
    yield nodes
    status["compressedNodes"] = base64.b64encode(gzip.compress(msgspec.json.encode(nodes))).decode()


def _waiting(nodes: Nodes) -> list[Object]:
    return [node for node in nodes.values() if (node["type"], node.get("phase")) == ("Suspend", "Running")]


def _end_waiting_nodes(workflow: Object, args: WorkflowArgs, phase: str, now: str) -> None:
    with _nodes(workflow) as nodes:
        selected = [node for node in _waiting(nodes) if _selected(node, args)]
        if not selected:
            raise failure(workflow, "has no waiting suspend node that --node-field-selector matches")
        for node in selected:
            node.update({"phase": phase, "finishedAt": now} | ({"message": args.message} if args.message else {}))


def _selected(node: Object, args: WorkflowArgs) -> bool:
    reference = node.get("templateRef", {})
    fields = {name: node.get(name) for name in ("id", "name", "displayName", "phase")}
    fields["templateName"] = reference.get("template") or node.get("templateName")
    fields |= {f"templateRef.{name}": value for name, value in reference.items()}
    for given in node.get("inputs", {}).get("parameters", ()):
        fields[f"inputs.parameters.{given['name']}.value"] = given.get("value")
    return all(((fields.get(name) or "") == value) == equal for name, equal, value in args.selector)


def _failed_steps(nodes: Nodes, restarted: set[str]) -> Iterator[str]:
    """A failure that the Workflow got past, by `continueOn` or by a retry that worked, is left alone."""
    parents = {child: node for node in nodes.values() for child in node.get("children", ())}
    for node in nodes.values():
        if node.get("phase") in _FAILED and node["type"] not in _HOLDERS:
            # One container of a set cannot run again without the rest of its pod.
            step = node
            while step["type"] == "Container" and step["id"] in parents:
                step = parents[step["id"]]
            parent = parents.get(step["id"], step)
            later = _with_descendants(nodes, [parent["id"] if parent["type"] == "Retry" else node["id"]]) - restarted
            if not any(nodes[other].get("phase") == "Succeeded" for other in later):
                yield step["id"]


def _with_descendants(nodes: Nodes, starts: Iterable[str]) -> set[str]:
    found, pending = set(), list(starts)
    while pending:
        if (node_id := pending.pop()) in nodes and node_id not in found:
            found.add(node_id)
            pending += nodes[node_id].get("children", ())
    return found
