import pytest

from tocsin.languages.scripts.lua import compile_lua

# The first two are one number to Lua.
A, B, C = 1234567890123456789, 1234567890123456790, -(2**63) + 1
DATA = {"id": A, "body": {"parent": B, "ids": [1, B, A], "other": C}}


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("event.seen = true; return event", DATA | {"seen": True}),
        ("return {moved = event.body.other, list = event.body.ids}", {"moved": C, "list": [1, B, A]}),
        ("event.id = 7; event.body = nil; return event", {"id": 7}),
    ],
)
def test_lua_keeps_the_digits_of_an_integer_that_it_does_not_change(script, wanted):
    assert compile_lua(script)(DATA) == wanted
