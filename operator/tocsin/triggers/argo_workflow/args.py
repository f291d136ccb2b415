"""The `args` of an argoWorkflow trigger: the flags of the `argo` command that Tocsin carries out itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tocsin.core.errors import CompileError

_SUBMIT = ("--name", "--generate-name", "--entrypoint", "--serviceaccount", "--labels", "--parameter", "--priority")
_FLAGS = {
    # Here a selector only narrows what `argo submit --watch` prints.
    "submit": (*_SUBMIT, "--node-field-selector"),
    "submit-from": (*_SUBMIT, "--node-field-selector"),
    "resubmit": ("--parameter", "--priority"),
    "retry": ("--parameter", "--restart-successful", "--node-field-selector"),
    "resume": ("--node-field-selector",),
    "stop": ("--node-field-selector", "--message"),
}
_SHORT_FLAGS = {"-p": "--parameter", "-l": "--labels"}
_SELECTOR_TERM = re.compile(r"(.+?)(!=|==|=)(.*)", re.DOTALL)


@dataclass(slots=True)
class WorkflowArgs:
    name: str = ""
    generate_name: str = ""
    entrypoint: str = ""
    serviceaccount: str = ""
    message: str = ""
    priority: int | None = None
    restart_successful: bool = False
    parameters: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    # Each term is a node's field, whether it must be equal, and a value.
    selector: list[tuple[str, bool, str]] = field(default_factory=list)


def parse_args(operation: str, words: Sequence[str]) -> WorkflowArgs:
    args, known, remaining = WorkflowArgs(), _FLAGS.get(operation, ()), iter(words)
    for word in remaining:
        if word[:2] in _SHORT_FLAGS:
            flag, value = _SHORT_FLAGS[word[:2]], word[2:].removeprefix("=").lstrip() or None
        else:
            flag, equals, rest = word.partition("=")
            value = rest if equals else None
        if flag not in known:
            raise CompileError(f"{flag[:60]} is not supported yet: {operation} takes {', '.join(known) or 'no args'}")
        if flag == "--restart-successful":
            if value not in (None, "true", "false"):
                raise CompileError(f"{flag} is true or false")
            args.restart_successful = value != "false"
        elif value is not None or (value := next(remaining, None)) is not None:
            _take(args, flag, value)
        else:
            raise CompileError(f"{flag} needs a value")
    return args


def _take(args: WorkflowArgs, flag: str, value: str) -> None:
    if flag == "--parameter":
        args.parameters.update([_pair(flag, value)])
    elif flag == "--labels":
        args.labels = dict(_pair(flag, part) for part in value.split(","))
    elif flag == "--priority":
        if not re.fullmatch(r"-?\d{1,9}", value):
            raise CompileError(f"{flag} takes a whole number")
        args.priority = int(value)
    elif flag == "--node-field-selector":
        args.selector = [_term(part) for part in re.split(r"(?<!\\),", value)]
    else:
        setattr(args, flag.removeprefix("--").replace("-", "_"), value)


def _pair(flag: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise CompileError(f"{flag} takes NAME=VALUE")
    return name, value


def _term(text: str) -> tuple[str, bool, str]:
    if not (match := _SELECTOR_TERM.fullmatch(text)):
        raise CompileError("--node-field-selector takes FIELD=VALUE or FIELD!=VALUE, joined by commas")
    return match[1], match[2] != "!=", re.sub(r"\\([\\,=])", r"\1", match[3])
