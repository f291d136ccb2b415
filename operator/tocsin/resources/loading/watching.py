"""Manifests that are edited while they run, for `tocsin run --watch`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.spec import Fault
from tocsin.languages.documents import Document, Problem, read_documents
from tocsin.resources.loading.manifests import Manifests, Reading, load, manifest_names, read_text
from tocsin.resources.models.base import Resource

# By a file's path: its text, or why it cannot be read.
Texts = dict[str, str | TocsinError]
# By its whereabouts: a fault's file, and its words.
_Faults = dict[tuple[object, ...], tuple[str, str]]


def _text_of(file: str) -> str | TocsinError:
    try:
        return read_text(file)
    except TocsinError as error:
        return error


class Edit(NamedTuple):
    manifests: Manifests
    # The files that count as their last good versions, each with why.
    refused: list[tuple[str, str]]
    # What is newly wrong with the manifests as they now count. Only a deleted file can leave a fault among them.
    problems: list[Problem]


def _whereabouts(problem: Problem) -> tuple[object, ...]:
    """Without the line, which any edit may move."""
    return problem.file, problem.path, problem.message


class WatchedManifests(Reading):
    """Only what has changed is parsed and checked again, so an edit costs the same among a thousand Sensors."""

    def __init__(self, paths: Sequence[str], recursive: bool) -> None:
        self._paths, self._recursive = paths, recursive
        self._texts: Texts = {}
        self._good: Texts = {}
        self._told: set[tuple[object, ...]] = set()
        self._parsed: dict[str, tuple[str, list[Document]]] = {}
        self._checked: dict[bytes, tuple[Resource | None, list[Fault]]] = {}
        self._checked_before = self._checked

    def stamps(self) -> dict[str, tuple[int, int, int]]:
        """Differs after any edit. It is asked often, so it makes no Path for each file."""
        found = {}
        for path in self._paths:
            for file in manifest_names(path, self._recursive) if Path(path).is_dir() else [path]:
                with suppress(OSError):
                    facts = os.stat(file)  # noqa: PTH116
                    # A copy or a rename can keep the time of modification.
                    found[file] = (facts.st_ctime_ns, facts.st_ino, facts.st_size)
        return found

    def _read(self) -> Texts:
        return {str(Path(file)): _text_of(file) for file in self.stamps()}

    def load_first(self) -> Manifests:
        """With all its problems, and a path that does not exist among them."""
        self._good = self._read()
        absent = [path for path in map(Path, self._paths) if str(path) not in self._good and not path.is_dir()]
        self._texts = self._good | {str(path): _text_of(str(path)) for path in absent}
        manifests = load(self._paths, need_references=True, recursive=self._recursive, reading=self)
        self._told = set(map(_whereabouts, manifests.problems))
        return manifests

    def load(self, try_out: Callable[[Manifests], object]) -> Edit:
        """A file whose edit brings a fault, in it or in another, counts as its last good version.

        `try_out` raises TocsinError for manifests that cannot run together.
        """
        present = self._read()
        self._checked_before, self._checked = self._checked, {}
        self._good = {file: self._good.get(file, "") for file in present}
        changed = {file: text for file, text in present.items() if text != self._good[file]}
        manifests, faults = self._tried(changed, try_out)
        refused = []
        if faults and changed:
            known = self._tried({}, try_out)[1]

            def new_faults(edits: Texts) -> list[tuple[str, str]]:
                found = faults if edits is changed else self._tried(edits, try_out)[1]
                return [fault for where, fault in found.items() if where not in known]

            refused = self._take(changed, new_faults)
            manifests = self._load(self._good)
        else:
            self._good |= changed
        self._parsed = {name: parsed for name, parsed in self._parsed.items() if str(Path(name)) in present}
        told, self._told = self._told, set(map(_whereabouts, manifests.problems))
        return Edit(manifests, refused, [each for each in manifests.problems if _whereabouts(each) not in told])

    def _tried(self, edits: Texts, try_out: Callable[[Manifests], object]) -> tuple[Manifests, _Faults]:
        manifests = self._load(self._good | edits)
        faults: _Faults = {
            _whereabouts(problem): (str(Path(problem.file)), str(problem))
            for problem in manifests.problems
            if not problem.warning
        }
        try:
            try_out(manifests)
        except TocsinError as error:
            faults[(str(error),)] = ("", str(error))
        return manifests, faults

    def _take(self, edits: Texts, new_faults: Callable[[Texts], list[tuple[str, str]]]) -> list[tuple[str, str]]:
        """Takes the edits that bring no fault, and says why not the others. If faults do not tell which, halves do."""
        if not edits or not (faults := new_faults(edits)):
            self._good |= edits
            return []
        if own := [(file, fault) for file, fault in faults if file in edits]:
            faulty = {file for file, _ in own}
            return own + self._take({file: text for file, text in edits.items() if file not in faulty}, new_faults)
        if len(edits) == 1:
            return [(file, fault) for file in edits for _, fault in faults]
        items, half = list(edits.items()), len(edits) // 2
        return self._take(dict(items[:half]), new_faults) + self._take(dict(items[half:]), new_faults)

    def _load(self, texts: Texts) -> Manifests:
        self._texts = texts
        paths = [path for path in self._paths if Path(path).exists()]
        return load(paths, need_references=True, recursive=self._recursive, reading=self)

    def documents(self, path: str, name: str) -> list[Document]:
        text = self._texts.get(str(Path(path)), "")
        if isinstance(text, TocsinError):
            raise text
        if self._parsed.get(name, (None,))[0] != text:
            self._parsed[name] = (text, list(read_documents(text, name)))
        return self._parsed[name][1]

    def check(self, document: Document, strict: bool) -> tuple[Resource | None, list[Fault]]:
        content = msgspec.json.encode(document.value)
        known = self._checked.get(content) or self._checked_before.get(content)
        self._checked[content] = known or super().check(document, strict)
        return self._checked[content]
