"""Which of the resources that claim one state.id has it: the one that had it, or else the oldest."""

import asyncio
from typing import NamedTuple

from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.children import KINDS
from tocsin.controller.loop.directory import Directory
from tocsin.controller.names import Key, Manifest, state_id_of
from tocsin.controller.status.conditions import Blocked, Reason, stalled


class _Claim(NamedTuple):
    """In order of precedence."""

    is_new: bool
    created: str
    name: str
    uid: str
    # The bus, and the state.id.
    state: tuple[str, str]


def _claim_of(document: Manifest) -> _Claim | None:
    metadata, state_id = document["metadata"], state_id_of(document)
    if not state_id or "deletionTimestamp" in metadata:
        return None
    is_new = (document.get("status") or {}).get("stateId") != state_id
    state = (document["spec"].get("eventBusName") or "default", state_id)
    return _Claim(is_new, metadata["creationTimestamp"], metadata["name"], metadata["uid"], state)


class StateIds:
    """A namespace is listed once. After that each pass keeps its own claim up to date, and checks its rivals'."""

    def __init__(self, api: Kubernetes, directory: Directory) -> None:
        self._api, self._directory = api, directory
        # By kind and namespace, and then by name.
        self._claims: dict[tuple[str, str], dict[str, _Claim]] = {}
        self._turn = asyncio.Lock()

    def forget(self, key: Key) -> None:
        self._claims.get((key.kind, key.namespace), {}).pop(key.name, None)

    async def grant(self, key: Key, document: Manifest) -> None:
        """Raises Blocked if another has the state.id."""
        if (claim := _claim_of(document)) is None:
            self.forget(key)
            return
        async with self._turn:
            claims = await self._claims_beside(key)
            ours = _note(claims, key.name, claim)
            contenders = [ours]
            for rival in [each for each in claims.values() if each.state == claim.state and each.name != key.name]:
                self._directory.add_reads(key, {key._replace(name=rival.name)})
                found = await self._api.find(KINDS[key.kind], key.namespace, rival.name)
                contenders.append(_note(claims, rival.name, _claim_of(found) if found else None))
            holder = min(each for each in contenders if each and each.state == claim.state)
            if holder is not ours:
                message = (
                    f"{key.kind} {holder.name} has state.id {claim.state[1]}: "
                    "this one takes over when that one is deleted, or give it another id"
                )
                raise Blocked(stalled(Reason.STATE_CLAIMED, message))
            # The status says so only at the end of this pass, and a rival's may come first.
            claims[key.name] = claim._replace(is_new=False)

    async def _claims_beside(self, key: Key) -> dict[str, _Claim]:
        if (key.kind, key.namespace) not in self._claims:
            found: dict[str, _Claim] = {}
            async for page in self._api.pages(KINDS[key.kind], key.namespace):
                found |= {claim.name: claim for claim in map(_claim_of, page["items"]) if claim}
            self._claims[key.kind, key.namespace] = found
        return self._claims[key.kind, key.namespace]


def _note(claims: dict[str, _Claim], name: str, claim: _Claim | None) -> _Claim | None:
    known = claims.pop(name, None)
    if claim:
        was_granted = known and not known.is_new and (known.uid, known.state) == (claim.uid, claim.state)
        claims[name] = claim._replace(is_new=False) if was_granted else claim
    return claims.get(name)
