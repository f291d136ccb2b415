"""Manifests that are edited while they run, for `tocsin run --watch`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.spec import Fault
from tocsin.languages.documents import Document, Problem, read_documents
from tocsin.resources.loading.manifests import Manifests, Reading, load, manifest_files, read_text
from tocsin.resources.models.base import Resource

# By a file's path: its text, or why it cannot be read.
Texts = dict[str, str | TocsinError]


def _text_of(file: str) -> str | TocsinError:
    try:
        return read_text(file)
    except TocsinError as error:
        return error


class WatchedManifests(Reading):
    """Only what has changed is parsed and checked again, so an edit costs the same among a thousand Sensors."""

    def __init__(self, paths: Sequence[str], recursive: bool) -> None:
        self._paths, self._recursive = paths, recursive
        self._texts: Texts = {}
        self._good: Texts = {}
        self._parsed: dict[str, tuple[str, list[Document]]] = {}
        self._checked: dict[bytes, tuple[Resource | None, list[Fault]]] = {}
        self._checked_before = self._checked

    def stamps(self) -> dict[str, tuple[int, int]]:
        """Differs after any edit."""
        found = {}
        for path in map(Path, self._paths):
            for file in manifest_files(path, self._recursive) if path.is_dir() else [path]:
                with suppress(OSError):
                    facts = file.stat()
                    found[str(file)] = (facts.st_mtime_ns, facts.st_size)
        return found

    def _read(self) -> Texts:
        return {file: _text_of(file) for file in self.stamps()}

    def load_first(self) -> Manifests:
        """With all its problems, and a path that does not exist among them."""
        self._good = self._read()
        absent = [path for path in map(Path, self._paths) if str(path) not in self._good and not path.is_dir()]
        self._texts = self._good | {str(path): _text_of(str(path)) for path in absent}
        return load(self._paths, need_references=True, recursive=self._recursive, reading=self)

    def load(self) -> tuple[Manifests, list[Problem]]:
        """A file with a new fault counts as its last good version. Also gives the changed files' problems."""
        present = self._read()
        changed = {file for file, text in present.items() if text != self._good.get(file)}
        self._checked_before, self._checked = self._checked, {}
        manifests = self._load(present)
        problems = [problem for problem in manifests.problems if str(Path(problem.file)) in changed]
        if faulty := {str(Path(problem.file)) for problem in problems if not problem.warning}:
            manifests = self._load(present | {file: self._good.get(file, "") for file in faulty})
        self._good = self._texts
        self._parsed = {name: parsed for name, parsed in self._parsed.items() if str(Path(name)) in present}
        return manifests, problems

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
