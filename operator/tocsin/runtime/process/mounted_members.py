"""A pool's members as its pod sees them: a folder of files, which the kubelet replaces as a whole."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tocsin.core.errors import MissingReference, describe
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import KeyRef, SecretRef, format_path, references
from tocsin.core.status import Problem
from tocsin.resources.loading.validation import check
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.crashes import CRASHES_TO_BLAME, CrashWitness
from tocsin.runtime.process.pod_config import (
    CONFIG_MAP_NOT_FOUND,
    CRASHES_POOL,
    MEMBER_SUFFIX,
    SECRET_NOT_FOUND,
    PoolMember,
)
from tocsin.runtime.process.supervisor import Member
from tocsin.runtime.telemetry.problems import Reason

# The kubelet's link to the present version of a mounted folder.
_VERSION_LINK = "..data"


@dataclass(frozen=True, slots=True)
class _Version:
    """One text of a member's file: a member to run, or why it is none."""

    text: bytes
    identity: Identity
    member: Member | None = None
    needs: frozenset[KeyRef] = frozenset()
    fault: Problem | None = None


@dataclass(frozen=True, slots=True)
class Lineup:
    members: list[Member] = field(default_factory=list)
    # Those whose newest version cannot run. An earlier one may be among the members.
    held_back: dict[Identity, Problem] = field(default_factory=dict)


class MountedMembers:
    def __init__(self, folder: Path, namespace: str, secrets: Secrets, witness: CrashWitness) -> None:
        self._witness = witness
        self._folder, self._namespace, self._secrets = folder, namespace, secrets
        self._stamp: object = None
        self._missing: dict[KeyRef, Problem] = {}
        self._needs: set[KeyRef] = set()
        self._newest: dict[str, _Version] = {}
        self._last_good: dict[str, _Version] = {}

    def look(self) -> Lineup | None:
        """None if nothing has changed. It reads files and compiles, so call it off the event loop."""
        if edited := self._read_edits():
            self._needs = {ref for each in (*self._newest.values(), *self._last_good.values()) for ref in each.needs}
        before, self._missing = self._missing, self._find_missing()
        return self._line_up() if edited or before != self._missing else None

    def _read_edits(self) -> bool:
        try:
            if (stamp := self._present_stamp()) == self._stamp:
                return False
            # The links to single files follow this one by a moment.
            folder = version if (version := self._folder / _VERSION_LINK).exists() else self._folder
            texts = {file.stem: file.read_bytes() for file in folder.glob(f"[!.]*{MEMBER_SUFFIX}")}
            if stamp != self._present_stamp():
                return False
        except FileNotFoundError:
            # The kubelet is halfway through a change.
            return False
        known, self._stamp = self._newest, stamp
        self._newest = {
            name: known[name] if name in known and known[name].text == text else self._check(name, text)
            for name, text in texts.items()
        }
        return True

    def _present_stamp(self) -> object:
        version = None
        with suppress(OSError):
            version = (self._folder / _VERSION_LINK).readlink()
        return version, self._folder.stat().st_mtime_ns

    def _check(self, name: str, text: bytes) -> _Version:
        identity = Identity("Sensor", name, self._namespace)
        try:
            document = PoolMember.model_validate_json(text).resource
            metadata = document["metadata"]
            identity = Identity("Sensor", name, self._namespace, str(metadata["uid"]), int(metadata["generation"]))
            sensor, faults = check(document)
        except Exception as error:
            # Whatever is wrong with one file, the others must run.
            return _Version(text, identity, fault=Reason.CANNOT_RUN.problem(f"it is unreadable: {describe(error)}"))
        if not isinstance(sensor, Sensor):
            causes = "; ".join(f"{format_path(fault.path)}: {fault.message}" for fault in faults if not fault.warning)
            return _Version(text, identity, fault=Reason.CANNOT_RUN.problem(causes or "it is not a Sensor"))
        needs = frozenset(ref for _, ref in references(sensor.spec) if not ref.optional)
        return _Version(text, identity, Member(sensor, sensor.identity(), self._secrets), needs)

    def _find_missing(self) -> dict[KeyRef, Problem]:
        missing = {}
        for ref in self._needs:
            try:
                self._secrets.read(ref)
            except MissingReference as error:
                reason = SECRET_NOT_FOUND if isinstance(ref, SecretRef) else CONFIG_MAP_NOT_FOUND
                missing[ref] = Problem(reason, f"in the pool's pod, {error}")
        return missing

    def _problem(self, version: _Version) -> Problem | None:
        if self._witness.blames(version.identity):
            return Problem(CRASHES_POOL, f"the process died {CRASHES_TO_BLAME} times in a row while it was at work")
        lacking = (self._missing[ref] for ref in version.needs if ref in self._missing)
        return version.fault or min(lacking, key=lambda problem: problem.message, default=None)

    def _line_up(self) -> Lineup:
        """A member that lacks a Secret does not run, so its events wait on the bus and its firings do not fail."""
        lineup, earlier, self._last_good = Lineup(), self._last_good, {}
        for name, newest in self._newest.items():
            chosen = newest
            if problem := self._problem(newest):
                lineup.held_back[newest.identity] = problem
                chosen = earlier.get(name, newest)
            if chosen.member and chosen.identity.uid == newest.identity.uid and not self._problem(chosen):
                self._last_good[name] = chosen
                lineup.members.append(chosen.member)
        return lineup
