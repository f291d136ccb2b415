"""The table of drop reasons is complete, so the page that is made from it is too."""

import ast
from pathlib import Path

from tocsin.core.drops import SENSOR_REASONS, SKIP_REASONS, SOURCE_REASONS

PACKAGE = Path(__file__).parents[2] / "operator/tocsin"
TAKE_A_REASON = {"drop", "skip", "fail", "dropped", "refused", "count_stray", "Refusal", "EventRejected"}
LISTED = {reason.name for reason in (*SOURCE_REASONS, *SENSOR_REASONS, *SKIP_REASONS)}
TREES = [ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py") if path.name != "drops.py"]


def texts(nodes):
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def test_every_reason_that_the_code_gives_is_listed():
    calls = [node for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Call)]
    dropping = [call for call in calls if getattr(call.func, "attr", getattr(call.func, "id", "")) in TAKE_A_REASON]
    given = {word for call in dropping for word in [text for text in texts(call.args) if text.isidentifier()][:1]}
    assert len(given) > 30
    assert given - LISTED == set()


def test_every_listed_reason_is_in_the_code():
    assert LISTED - {text for tree in TREES for text in texts(ast.walk(tree))} == set()
