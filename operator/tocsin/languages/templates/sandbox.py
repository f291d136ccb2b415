"""Runs one template in gotpl, with no reach into Python and a bound on its work."""

import copy
import re
from collections.abc import Callable
from itertools import pairwise

from gotpl import ExecutionBudget, SandboxPolicy, Template, TemplateError, TemplateExecutionError, TemplateSyntaxError
from gotpl.parse.lexer import lex
from gotpl.parse.tokens import Token, TokenKind
from gotpl.runtime.values import INVALID

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Json
from tocsin.languages.templates.functions import FUNCTIONS, METER, MUTATORS, REFUSED, Meter

_BUDGET = ExecutionBudget(
    max_output_chars=8 * 1024 * 1024, max_iterations=100_000, max_template_depth=100, max_function_calls=100_000
)
_LONGEST_MESSAGE = 300
_PIPED = "_piped"
_POLICY = SandboxPolicy.strict(
    allow_functions={*FUNCTIONS, _PIPED},
    # Those of `now` and of `semver`.
    allow_attributes=("Major", "Minor", "Patch"),
    allow_methods=("Format", "UTC", "Unix", "UnixMilli", "UnixNano", "Prerelease", "Metadata", "Original", "Compare"),
    default_budget=_BUDGET,
)
_NO_FIELD = re.compile(r"(?:attribute|method|property) ('\w+') is not allowed")


def sandboxed(text: str) -> Callable[[Json], str]:
    template, mutates = _parse(text)

    def render(subject: Json) -> str:
        token = METER.set(Meter())
        try:
            output = template.render({"Input": copy.deepcopy(subject) if mutates else subject})
            return output.encode(errors="replace").decode()  # fromJson can make half of a surrogate pair.
        except TemplateExecutionError as error:
            message = _NO_FIELD.sub(r"cannot read \1 of a value that is not an object", error.message)
            raise EvaluationError(f"the template failed: {message[:_LONGEST_MESSAGE]}") from None
        except Exception as error:  # gotpl wraps what functions raise, but not what printing a value does.
            raise EvaluationError(f"the template failed: {type(error).__name__}") from None
        finally:
            METER.reset(token)

    return render


def _parse(text: str) -> tuple[Template, bool]:
    """The template, and whether it may change its input."""
    try:
        tokens = list(lex(text))
        names = {token.value for token in tokens if token.kind is TokenKind.IDENTIFIER}
        for name in sorted(names & REFUSED.keys()):
            raise CompileError(f"the function {name} is not supported: {REFUSED[name]}")
        functions = {name: FUNCTIONS[name] for name in names & FUNCTIONS.keys()}
        template = Template(_for_gotpl(text, tokens), functions={**functions, _PIPED: _piped}, sandbox=_POLICY)
    except CompileError:
        raise
    except TemplateSyntaxError as error:
        problem = str(error).split(": ", 1)[1]
        raise CompileError(f"not a Go template: {problem} (line {error.line})") from None
    except (TemplateError, RecursionError):
        raise CompileError("the template is too long, or nested too deeply") from None
    except (ValueError, ArithmeticError):
        raise CompileError("not a Go template: it holds a number or an escape that cannot be read") from None
    return template, bool(names & MUTATORS)


def _for_gotpl(text: str, tokens: list[Token]) -> str:
    """Respell what gotpl reads otherwise than Go does."""
    source = text.encode()
    for token, following in reversed(list(pairwise(tokens))):
        if token.kind is TokenKind.PIPE:  # Go pipes a missing field on as nil, where gotpl drops the argument.
            spelled = f"| {_PIPED} |"
        elif token.kind is TokenKind.IDENTIFIER and following.kind is TokenKind.FIELD:  # As in now.Unix.
            spelled = f"({token.value})"
        else:
            continue
        source = source[: token.start] + spelled.encode() + source[token.end :]
    return source.decode()


def _piped(*given: object) -> object:
    return given[0] if given and given[0] is not INVALID else None
