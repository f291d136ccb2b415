"""The `argoWorkflow` trigger: what the `argo` command does, through the Kubernetes API."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tocsin.core.clock import wall_clock
from tocsin.core.errors import ActionResult, CompileError, EvaluationError
from tocsin.core.event import Firing, Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault
from tocsin.core.times import SECOND, format_time
from tocsin.languages.scripts.suspension import suspendable
from tocsin.triggers.argo_workflow import edits
from tocsin.triggers.argo_workflow.args import WorkflowArgs, parse_args
from tocsin.triggers.framework.base import Attempt
from tocsin.triggers.kubernetes.objects import (
    Object,
    ObjectAction,
    create_once,
    placed,
    require_name,
    run_id,
    until_no_conflict,
    with_metadata,
)

if TYPE_CHECKING:
    from tocsin.clients.kubernetes import ApiResource, Kubernetes

# The last firing that changed a Workflow. Without it a repeated resume would pass the next approval too.
CHANGED_BY = "tocsin.dev/changed-by-firing"

TEMPLATES = ("WorkflowTemplate", "ClusterWorkflowTemplate", "CronWorkflow")


class ArgoWorkflowTrigger(ObjectAction):
    """Starts or steers a Workflow of Argo Workflows."""

    operation: Literal["submit", "submit-from", "resubmit", "retry", "resume", "suspend", "stop", "terminate"] = Field(
        description="submit sends the object. The rest use only its name, namespace and kind."
    )
    args: list[str] = Field([], description="Flags of the argo command, such as -p NAME=VALUE. Others are refused.")

    def unready(self) -> Iterator[Fault]:
        try:
            self._args()
        except CompileError as error:
            yield Fault(("args",), str(error))
        else:
            yield from super().unready()

    def check(self, built: Object) -> Object:
        built = super().check({"apiVersion": edits.API_VERSION, "kind": "Workflow"} | built)
        if self.operation == "submit-from":
            if built["kind"].lower() not in map(str.lower, TEMPLATES):
                raise EvaluationError(f"submit-from needs one of the kinds {', '.join(TEMPLATES)}")
        elif self.operation == "submit":
            # `argo submit` reads a template's spec as a Workflow's. A CronWorkflow's has another shape.
            if built["kind"] not in ("Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate"):
                raise EvaluationError(
                    f"submit cannot start a {built['kind'][:60]}: for a CronWorkflow, use submit-from"
                )
            built = deepcopy(built) | {"kind": "Workflow"}
            edits.quote_parameters(built.get("spec"))
            edits.apply_args(built, self._args())
        return require_name(built, may_generate=self.operation == "submit")

    def preview_resource(self, firing: Firing, secrets: Secrets) -> Json:
        found = self.source.at_hand(secrets)
        return None if found is None else self.build(found, firing)

    async def send(self, kube: Kubernetes, attempt: Attempt) -> ActionResult:
        from tocsin.triggers.kubernetes.outcome import await_outcome

        built = await suspendable(self.build, await self.source.fetch(attempt), attempt.firing)
        workflows = await kube.resource_for(edits.API_VERSION, "Workflow")
        built = placed(built, workflows, attempt)
        if self.operation == "submit":
            live = await create_once(kube, workflows, built, attempt)
        elif self.operation in ("submit-from", "resubmit"):
            live = await create_once(kube, workflows, await self._derived(kube, workflows, built), attempt)
        else:
            live = await until_no_conflict(partial(self._change, kube, workflows, built, attempt))
        return await await_outcome(kube, workflows, live, attempt.policy)

    def _args(self) -> WorkflowArgs:
        return parse_args(self.operation, self.args)

    async def _derived(self, kube: Kubernetes, workflows: ApiResource, named: Object) -> Object:
        namespace, name = named["metadata"]["namespace"], named["metadata"]["name"]
        if self.operation == "resubmit":
            workflow = edits.resubmitted(await kube.get(workflows, namespace, name))
        else:
            templates = await kube.resource_named(edits.API_VERSION, named["kind"].lower() + "s")
            workflow = edits.from_template(await kube.get(templates, namespace, name), _now())
        edits.apply_args(workflow, self._args())
        return with_metadata(workflow, namespace=namespace)

    async def _change(self, kube: Kubernetes, workflows: ApiResource, named: Object, attempt: Attempt) -> Object:
        workflow = await kube.get(workflows, named["metadata"]["namespace"], named["metadata"]["name"])
        annotations = workflow["metadata"].setdefault("annotations", {})
        # Only a retry is worth doing again when its Workflow has failed again.
        change = run_id(attempt) if self.operation == "retry" else attempt.firing.id
        if annotations.get(CHANGED_BY) == change:
            return workflow
        annotations[CHANGED_BY] = change
        match self.operation:
            case "retry":
                await _delete_pods(kube, workflow, edits.retry(workflow, self._args(), _now()))
            case "resume":
                edits.resume(workflow, self._args(), _now())
            case "stop":
                edits.stop(workflow, self._args(), _now())
            case "suspend":
                edits.suspend(workflow)
            case "terminate":
                edits.terminate(workflow)
        return await kube.replace(workflows, workflow)


async def _delete_pods(kube: Kubernetes, workflow: Object, node_ids: set[str]) -> None:
    pods, metadata = await kube.resource_for("v1", "Pod"), workflow["metadata"]
    for pod in await kube.list(pods, metadata["namespace"], labels=f"{edits.PREFIX}workflow={metadata['name']}"):
        name = pod["metadata"]["name"]
        # Early versions of Argo named a pod after its node.
        if pod["metadata"].get("annotations", {}).get(edits.PREFIX + "node-id", name) in node_ids:
            await kube.delete(pods, metadata["namespace"], name)


def _now() -> str:
    return format_time(wall_clock() // SECOND * SECOND)
