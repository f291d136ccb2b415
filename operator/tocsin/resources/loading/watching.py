"""Manifests that are edited while they run, for `tocsin run --watch`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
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
# A file, and a fault in words.
_Blame = tuple[str, str]
# By each fault's whereabouts.
_Faults = dict[tuple[object, ...], _Blame]


def _text_of(file: str) -> str | TocsinError:
    try:
        return read_text(file)
    except TocsinError as error:
        return error


class Edit(NamedTuple):
    manifests: Manifests
    # The files that count as their last good versions, each with why.
    refused: list[_Blame]
    # What is newly wrong with the manifests as they now count. Only a deleted file can leave a fault among them.
    problems: list[Problem]


def _whereabouts(problem: Problem) -> tuple[object, ...]:
    """Without the line, which any edit may move."""
    return problem.file, problem.path, problem.message


def _sort_out(
    files: list[str], new_faults: Callable[[frozenset[str]], list[_Blame]], taken: frozenset[str] = frozenset()
) -> tuple[frozenset[str], list[_Blame]]:
    """The edited files that bring no fault, and why not the others. If the faults do not tell which, halving does."""
    if not files or not (faults := new_faults(taken.union(files))):
        return taken.union(files), []
    if faulty := {file for file, _ in faults}.intersection(files):
        taken, refused = _sort_out([file for file in files if file not in faulty], new_faults, taken)
        return taken, [(file, fault) for file, fault in faults if file in faulty] + refused
    if len(files) == 1:
        return taken, [(files[0], fault) for _, fault in faults]
    taken, first = _sort_out(files[: len(files) // 2], new_faults, taken)
    taken, second = _sort_out(files[len(files) // 2 :], new_faults, taken)
    return taken, first + second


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
        is_any_gone = not present.keys() >= self._good.keys()
        good = {file: self._good.get(file, "") for file in present}

        @lru_cache(maxsize=2)
        def tried(edited: frozenset[str]) -> tuple[Manifests, _Faults]:
            return self._tried(good | {file: present[file] for file in edited}, try_out)

        known = set(tried(frozenset())[1]) if is_any_gone else self._told
        taken, refused = _sort_out(
            [file for file in present if present[file] != good[file]],
            lambda edited: [fault for where, fault in tried(edited)[1].items() if where not in known],
        )
        manifests, _ = tried(taken)
        self._good = good | {file: present[file] for file in taken}
        self._parsed = {name: parsed for name, parsed in self._parsed.items() if str(Path(name)) in present}
        told, self._told = self._told, set(map(_whereabouts, manifests.problems))
        return Edit(manifests, refused, [each for each in manifests.problems if _whereabouts(each) not in told])

    def _tried(self, texts: Texts, try_out: Callable[[Manifests], object]) -> tuple[Manifests, _Faults]:
        manifests = self._load(texts)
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
