"""Runs one template in gotpl, with no reach into Python and a bound on its work."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise

from gotpl import ExecutionBudget, SandboxPolicy, Template, TemplateError, TemplateExecutionError, TemplateSyntaxError

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Json
from tocsin.languages.templates.functions import FUNCTIONS, METER, MUTATORS, REFUSED, Function, Meter
from tocsin.languages.templates.internals import INVALID, Token, TokenKind, lex
from tocsin.languages.templates.pipelines import NotPlain, compile_plain
from tocsin.languages.templates.times import METHODS

_LONGEST_OUTPUT = 8 * 1024 * 1024
_BUDGET = ExecutionBudget(
    max_output_chars=_LONGEST_OUTPUT, max_iterations=100_000, max_template_depth=100, max_function_calls=100_000
)
_LONGEST_MESSAGE = 300
_PIPED = "_piped"
_SEMVER_FIELDS = ("Major", "Minor", "Patch")
_SEMVER_METHODS = ("Prerelease", "Metadata", "Original", "Compare")
_NO_FIELD = re.compile(r"(?:attribute|method|property) ('\w+') is not allowed")


def sandboxed(text: str, own_functions: Mapping[str, Function] | None = None) -> Callable[[Json], str]:
    template, functions = _parse(text, own_functions or {})
    mutates, plain = not MUTATORS.isdisjoint(functions), None
    with suppress(NotPlain, TemplateError, RecursionError):
        plain = None if mutates else compile_plain(text, functions)

    def render(subject: Json) -> str:
        token = METER.set(Meter())
        try:
            output = _tried(plain, subject) if plain else None
            if output is None:
                METER.set(Meter())
                output = template.render({"Input": copy.deepcopy(subject) if mutates else subject})
            # fromJson can make half of a surrogate pair.
            return output if output.isascii() else output.encode(errors="replace").decode()
        except TemplateExecutionError as error:
            message = _NO_FIELD.sub(r"cannot read \1 of a value that is not an object", error.message)
            raise EvaluationError(f"the template failed: {message[:_LONGEST_MESSAGE]}") from None
        except Exception as error:  # gotpl wraps what functions raise, but not what printing a value does.
            raise EvaluationError(f"the template failed: {type(error).__name__}") from None
        finally:
            METER.reset(token)

    return render


def respelled(text: str, changes: Iterable[tuple[Token, str]]) -> str:
    source = text.encode()
    for token, spelled in reversed(list(changes)):
        source = source[: token.start] + spelled.encode() + source[token.end :]
    return source.decode()


def _tried(plain: Callable[[Json], str], subject: Json) -> str | None:
    try:
        output = plain({"Input": subject})
    except Exception:  # The interpreter then says what is wrong, in Go's words.
        return None
    return output if len(output) <= _LONGEST_OUTPUT else None


def _parse(text: str, own_functions: Mapping[str, Function]) -> tuple[Template, dict[str, Function]]:
    """The template, and the functions that it calls."""
    try:
        tokens = list(lex(text))
        names = {token.value for token in tokens if token.kind is TokenKind.IDENTIFIER}
        for name in sorted(names & REFUSED.keys()):
            raise CompileError(f"the function {name} is not supported: {REFUSED[name]}")
        functions = {name: FUNCTIONS[name] for name in names & FUNCTIONS.keys()} | dict(own_functions)
        policy = SandboxPolicy.strict(
            allow_functions={*functions, _PIPED},
            allow_attributes=_SEMVER_FIELDS,
            allow_methods={*METHODS, *_SEMVER_METHODS},
            default_budget=_BUDGET,
        )
        template = Template(respelled(text, _for_gotpl(tokens)), functions=functions | {_PIPED: _piped}, sandbox=policy)
    except CompileError:
        raise
    except TemplateSyntaxError as error:
        problem = str(error).split(": ", 1)[1]
        raise CompileError(f"not a Go template: {problem} (line {error.line})") from None
    except (TemplateError, RecursionError):
        raise CompileError("the template is too long, or nested too deeply") from None
    except (ValueError, ArithmeticError):
        raise CompileError("not a Go template: it holds a number or an escape that cannot be read") from None
    return template, functions


def _for_gotpl(tokens: list[Token]) -> Iterator[tuple[Token, str]]:
    """Respell what gotpl reads otherwise than Go does."""
    for token, following in pairwise(tokens):
        if token.kind is TokenKind.PIPE:  # Go pipes a missing field on as nil, where gotpl drops the argument.
            yield token, f"| {_PIPED} |"
        elif token.kind is TokenKind.IDENTIFIER and following.kind is TokenKind.FIELD:  # As in now.Unix.
            yield token, f"({token.value})"


def _piped(*given: object) -> object:
    return given[0] if given and given[0] is not INVALID else None
