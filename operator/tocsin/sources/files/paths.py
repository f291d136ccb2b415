"""Which files of a folder a source watches."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from pydantic import Field

from tocsin.core.spec import Fault, Spec
from tocsin.languages.evaluation.patterns import Pattern, compile_pattern


class WatchPathConfig(Spec):
    """Which files to watch. Subfolders are not entered."""

    directory: str = Field(description="The folder, as an absolute path.")
    path: str = Field("", description="The name of one file in it.")
    path_regexp: Pattern | None = Field(None, description="An RE2 pattern, searched for in each file's name.")

    def faults(self) -> Iterator[Fault]:
        if not self.directory.startswith("/"):
            yield Fault(("directory",), "must be an absolute path")
        if bool(self.path) == bool(self.path_regexp):
            yield Fault((), "give exactly one of path and pathRegexp")
        elif "/" in str(PurePosixPath(self.path)):
            yield Fault(("path",), "must be a bare file name: put the folder in directory")

    @property
    def text(self) -> str:
        return f"{PurePosixPath(self.directory)}/{self.path or f'({self.path_regexp})'}"

    def matches(self, name: str) -> bool:
        return compile_pattern(self.path_regexp)(name) if self.path_regexp else name == PurePosixPath(self.path).name
