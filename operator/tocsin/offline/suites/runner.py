"""Finds users' test files and runs them."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.core.event import Event
from tocsin.core.spec import Fault, FieldPath
from tocsin.core.times import Micros, parse_time
from tocsin.core.wildcards import Subject, has_wildcard, subject_matches
from tocsin.languages.documents import Document, read_documents
from tocsin.offline.outcomes import Fired, Noted, Outcome
from tocsin.offline.player import Player, event_type
from tocsin.offline.rendering import explanation
from tocsin.offline.suites.expectations import differences
from tocsin.offline.suites.scripts import Scripts
from tocsin.offline.suites.suite import Case, Step, Suite, resolve
from tocsin.resources.loading.manifests import TEST_SUFFIXES, Manifests, load, read_text
from tocsin.resources.loading.validation import check_as
from tocsin.resources.messages import suggestion

_DROPS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Result:
    file: str
    name: str
    # Empty if it passed.
    report: list[str] = field(default_factory=list)
    # True if it could not be run at all.
    broken: bool = False
    seconds: float = 0


def find_tests(paths: Sequence[str]) -> list[str]:
    found: list[str] = []
    for path in paths:
        if path == "-" or not Path(path).is_dir():
            found.append(path)
            continue
        inside = [
            str(file)
            for suffix in TEST_SUFFIXES
            for file in Path(path).rglob(f"*{suffix}")
            if not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise TocsinError(f"{path} holds no test: tests are in files named NAME.test.yaml")
        found += sorted(inside)
    return list(dict.fromkeys(found))


def run_file(
    path: str, only: str = "", *, strict: bool = False, warn: Callable[[str], None] = lambda _: None
) -> Iterator[Result]:
    try:
        documents = list(read_documents(read_text(path), path, for_kubectl=False))
        if not documents:
            raise TocsinError("is empty")
    except TocsinError as error:
        yield Result(path, "the test file", [f"{path}: error: {error}"], broken=True)
        return
    for document in documents:
        yield from _run_document(document, only, strict, warn)


def _run_document(document: Document, only: str, strict: bool, warn: Callable[[str], None]) -> Iterator[Result]:
    suite, report = _read_suite(document)
    if suite is None or report:
        yield Result(document.file, "the test file", report, broken=True)
        return
    manifests = load(
        [str(Path(document.file).parent / path) for path in suite.manifests], strict=strict, cross_check=False
    )
    for problem in manifests.problems:
        if problem.warning:
            warn(str(problem))
    report = [str(problem) for problem in manifests.problems if not problem.warning]
    if not report and not manifests.sensors:
        report = [str(document.locate(Fault(("manifests",), f"there is no Sensor in {', '.join(suite.manifests)}")))]
    report = report or [str(document.locate(fault)) for fault in _keep_only(suite.sensors, manifests)]
    if report:
        yield Result(document.file, "the manifests", report, broken=True)
        return
    for index, case in enumerate(suite.tests):
        if only not in case.name:
            continue
        began = time.perf_counter()
        run = _CaseRun(document, ("tests", index), case, parse_time(case.start or suite.start), manifests)
        report, broken = [str(document.locate(fault)) for fault in run.faults()], True
        if not report:
            try:
                report, broken = run.failures(), False
            except TocsinError as error:
                report = [str(error)]
        yield Result(document.file, case.name, report, broken, time.perf_counter() - began)


def _keep_only(names: Sequence[str], manifests: Manifests) -> list[Fault]:
    known = [sensor.metadata.name for sensor in manifests.sensors]
    manifests.sensors = [sensor for sensor in manifests.sensors if not names or sensor.metadata.name in names]
    return [
        Fault(("sensors", index), f"there is no Sensor {name}{suggestion(name, known)}")
        for index, name in enumerate(names)
        if name not in known
    ]


def _read_suite(document: Document) -> tuple[Suite | None, list[str]]:
    """Strictly: a misspelt or repeated field would make a test pass without checking anything."""
    report = [str(document.locate(Fault(p.path, p.message))) if p.warning else str(p) for p in document.problems]
    if document.value is None:
        return None, report
    if isinstance(document.value, dict) and "apiVersion" in document.value:
        message = "is a manifest, not a test: name its folder, or a NAME.test.yaml file"
        return None, [str(document.locate(Fault((), message)))]
    suite, faults = check_as(Suite, document.value, strict=True)
    return suite, report + [str(problem) for problem in sorted(map(document.locate, faults), key=lambda p: p.line)]


class _CaseRun:
    def __init__(self, document: Document, path: FieldPath, case: Case, start: Micros, manifests: Manifests) -> None:
        self._document, self._path, self._case, self._start, self._manifests = document, path, case, start, manifests
        self._subjects: dict[str, set[tuple[str, str]]] = {}
        for sensor in manifests.sensors:
            for dependency in sensor.spec.dependencies:
                subject = (dependency.event_source_name, dependency.event_name)
                for name in (dependency.name, "/".join(subject)):
                    self._subjects.setdefault(name, set()).add(subject)
        for source in manifests.sources:
            for _, name, _ in source.spec.entries():
                self._subjects[f"{source.metadata.name}/{name}"] = {(source.metadata.name, name)}
        for sensor in manifests.sensors:
            for name in sensor.spec.published():
                self._subjects[f"{sensor.metadata.name}/{name}"] = {(sensor.metadata.name, name)}
        self._times = list(self._step_times())
        self._scripts = Scripts(case, manifests.sensors)

    def _meanings(self, event: str) -> set[Subject]:
        """Of a step's `event`."""
        if event in self._subjects:
            return self._subjects[event]
        source, _, name = event.partition("/")
        patterns = (pattern for subjects in self._subjects.values() for pattern in subjects)
        return {(source, name)} if name and any(subject_matches(each, (source, name)) for each in patterns) else set()

    def _step_times(self) -> Iterator[Micros]:
        now = self._start
        for step in self._case.steps:
            now = now if step.at is None else resolve(step.at, self._start)
            yield now
            now += step.every * (step.times - 1)

    def faults(self) -> Iterator[Fault]:
        for index, step in enumerate(self._case.steps):
            path = (*self._path, "steps", index)
            meanings = self._meanings(step.event)
            if step.event and not meanings:
                yield Fault(
                    (*path, "event"), f"no dependency reads {step.event}{suggestion(step.event, self._subjects)}"
                )
            elif len(meanings) > 1:
                yield Fault((*path, "event"), f"several Sensors have a {step.event}: write SOURCE/EVENT")
            elif pattern := next(filter(has_wildcard, meanings), None):
                yield Fault((*path, "event"), f"write SOURCE/EVENT, with names that {'/'.join(pattern)} matches")
            if self._times[index] < (self._times[index - 1] if index else self._start):
                yield Fault((*path, "at"), "is earlier than the step before it, or the start: list steps in time order")
        if self._case.until and resolve(self._case.until, self._start) < max(self._times, default=self._start):
            yield Fault((*self._path, "until"), "is before the last step")
        yield from (Fault((*self._path, *fault.path), fault.message) for fault in self._scripts.faults())

    def failures(self) -> list[str]:
        fired: list[Fired] = []
        drops: deque[Noted] = deque(maxlen=_DROPS_SHOWN)
        for outcome in self._play():
            if isinstance(outcome, Fired):
                fired.append(outcome)
            elif outcome.note.outcome in ("dropped", "skipped"):
                drops.append(outcome)
        report, found = [], differences(self._case.expect, fired, self._start)
        for index, text in found:
            place = self._document.locate(Fault((*self._path, "expect", *([] if index is None else [index])), text))
            report.append(f"{place.file}:{place.line}: {text}")
        if any(text.startswith("missing") for _, text in found):
            report += self._scripts.hints(fired)
        if drops and any(text.startswith("missing") for _, text in found):
            several = len(self._manifests.sensors) > 1
            report.append("the last events dropped:" + "".join(f"\n  {explanation(drop, several)}" for drop in drops))
        return report

    def _play(self) -> Iterator[Outcome]:
        player = Player(self._manifests, self._start, explain=True, restartable=True, scripts=self._scripts.by_sensor)
        timeline = sorted(
            (self._times[index] + repeat * step.every, index, repeat)
            for index, step in enumerate(self._case.steps)
            for repeat in range(step.times)
        )
        for at, index, repeat in timeline:
            step = self._case.steps[index]
            yield from player.restart(at) if step.restart else player.feed(self._event(step, at, index, repeat), at)
        yield from player.finish(resolve(self._case.until, self._start) if self._case.until else player.now)

    def _event(self, step: Step, at: Micros, index: int, repeat: int) -> Event:
        [(source, name)] = self._meanings(step.event)
        own_id = f"step-{index + 1}" + (f".{repeat + 1}" if step.times > 1 else "")
        kind = step.type or event_type(self._manifests, source, name)
        return Event(step.id or own_id, source, name, kind, at, step.data, partition_key=step.partition_key or "")
