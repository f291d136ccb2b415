"""jq and Lua, and the process that confines them."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.scripts.jq import compile_jq, jq_script
from tocsin.languages.scripts.lua import compile_lua

EVENT = {
    "body": {"message": "hi", "id": 2**53, "none": None, "items": [{"price": 2}, {"price": 3.5}], "l": [1, None, 2]}
}
IDENTITIES = [pytest.param(compile_jq, ".", id="jq"), pytest.param(compile_lua, "return event", id="lua")]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e15, 1e15) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


def workers(language):
    return [child for child in psutil.Process().children() if child.cmdline()[-1:] == [language]]


@pytest.mark.parametrize(("compile_script", "text"), IDENTITIES)
@given(data=VALUES)
def test_data_survives_a_round_trip(compile_script, text, data):
    assert compile_script(text)(data) == data


@pytest.mark.parametrize(("compile_script", "text"), IDENTITIES)
def test_an_event_of_a_mebibyte_passes(compile_script, text):
    data = {"rows": [{"id": n, "name": "x" * 20, "t": ["a"], "u": {"k": None}} for n in range(15_000)]}
    assert compile_script(text)(data) == data


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (".body.message *= 2 | .body.message", "hihi"),
        (".body.items | map(.price) | add", 5.5),
        (".body.id - 1", 2**53 - 1),
        (".body.items[].price", 2),
        ("repeat(1)", 1),
        ("{b: 1, a: 2} as $_ | .body | to_entries | map(.key)", ["id", "items", "l", "message", "none"]),
        ("def twice(f): f | f; 1 | twice(. * 3) # a comment", 9),
        ('"$ENV \\(.env)"', "$ENV null"),
        ('.body.message | test("^H"; "i")', True),
        ("0 | localtime | mktime", 0),
        ("\ufeff.body\r\n| .message\r\n", "hi"),
    ],
)
def test_jq(text, expected):
    result = compile_jq(text)(EVENT)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("return event.body.message == 'hi' and event.body.none == nil", True),
        ("return event.body.id - 1", 2**53 - 1),
        ("return 'id-' .. event.body.id .. '/' .. 0.5 -- a .. comment", "id-9007199254740992/0.5"),
        ("local id = event.body.id return tostring(id) == table.concat({id}) and ('%s'):format(id)", str(2**53)),
        ("return '..' .. [[..]] .. select('#', ...) - select('#', ...)", "....0"),
        ("return setmetatable({}, {__concat = function(_, right) return right end}) .. 'a'", "a"),
        ("return {#event.body.l, event.body.l[2] == null}", [3, True]),
        ("return {a = null, b = {}, c = setmetatable({}, {__is_array = true})}", {"a": None, "b": {}, "c": []}),
        ("event.body.none = 1 event.body.id = nil return {event.body.none, event.body.id}", [1]),
        ("local l = event.body.l while #l > 0 do table.remove(l) end return l", []),
        ("function string.shout(s) return s:upper() end return event.body.message:shout()", "HI"),
        ("return coroutine.wrap(function() coroutine.yield(os.date('%Y-%H', 0)) end)()", "1970-00"),
        ("print('ignored') return python", None),
        ("return ('é'):sub(1, 1)", "\ufffd"),
        ("\ufefflocal a = 1\r\nreturn a\r\n", 1),
    ],
)
def test_lua(text, expected):
    result = compile_lua(text)(EVENT)
    assert (result, type(result)) == (expected, type(expected))


def test_lua_keeps_nothing_between_events():
    script = compile_lua("""
        local found = {seen or false, string.mark or false, getmetatable('').mark or false, null.mark or false}
        seen, string.mark, getmetatable('').mark, null.mark, string.format = true, true, true, true, nil
        return found
    """)
    assert [script({}), script({})] == [[False] * 4] * 2
    assert compile_lua("return ('%d'):format(1)")({}) == "1"


def test_a_lua_seed_holds_for_one_run():
    seeded, plain = compile_lua("math.randomseed(1) return math.random()"), compile_lua("return math.random()")
    draws = [(seeded({}), plain({})) for _ in range(5)]
    assert len({first for first, _ in draws}) == 1
    assert len({second for _, second in draws}) > 1


@pytest.mark.parametrize(
    ("compile_script", "text", "message"),
    [
        (compile_jq, ".a |", "syntax error"),
        (compile_jq, ".a) | (.b", "syntax error"),
        (compile_jq, "\nnope", "nope/0 is not defined, at line 2"),
        (compile_jq, "", "empty"),
        (compile_jq, '"\\($ENV.HOME)"', r"\$ENV is not available"),
        (compile_jq, "env.HOME", "env is not available"),
        (compile_jq, "[inputs]", "inputs is not available"),
        (compile_jq, "input", "input is not available"),
        (compile_jq, '"a" | modulemeta', "modulemeta is not available"),
        (compile_jq, '# data\nimport "a" as $a; $a', "import is not available"),
        (compile_jq, 'include "a"; .', "include is not available"),
        (compile_lua, "\nreturn (", "line 2: unexpected symbol"),
        (compile_lua, "\x1bLuaQ", "unexpected symbol"),
        (compile_lua, " ", "empty"),
    ],
)
def test_refused_at_load(compile_script, text, message):
    with pytest.raises(CompileError, match=message):
        compile_script(text)


@pytest.mark.parametrize(
    ("compile_script", "text", "message"),
    [
        (compile_jq, "select(.nothing)", "no output"),
        (compile_jq, ".body.message + 1", "cannot be added"),
        (compile_jq, "reduce range(200) as $_ (1; [.])", "nested more than 100"),
        (compile_jq, ".body.message * 3000000", "larger than 4 MiB"),
        (compile_lua, "\nreturn event.a.b", "line 2: attempt to index field 'a'"),
        (compile_lua, "return 'a' .. event.a", "line 1: attempt to concatenate a nil value"),
        (compile_lua, "error({})", "raised a table"),
        (compile_lua, "event.me = event return event", "holds itself"),
        (compile_lua, "return {f = print}", "holds a function"),
        (compile_lua, "return {[true] = 1}", "a boolean as a key"),
        (compile_lua, "return {1, [1e9] = 2}", "also has other keys"),
        (compile_lua, "return {0 / 0}", "NaN"),
        (compile_lua, "return {1, a = 2}", "also has other keys"),
        (compile_lua, "local function f() return 1 + f() end return f()", "stack overflow"),
        *[
            (compile_lua, f"local _ = {name}('x')", "is not available")
            for name in ("os.getenv", "os.execute", "io.open", "debug.sethook", "require", "loadstring", "getfenv")
        ],
    ],
)
def test_failure_on_an_event(compile_script, text, message):
    with pytest.raises(EvaluationError, match=message):
        compile_script(text)(EVENT)


@pytest.mark.parametrize(
    ("compile_script", "text"),
    [
        (compile_jq, "if . then 0 | until(false; .) else 1 end"),
        (compile_jq, "def f: 1 + f; if . then f else 1 end"),
        (compile_jq, "if . then [range(1e12)] else 1 end"),
        (compile_jq, "if . then tostring * 4e8 else 1 end"),
        (compile_lua, "while event do end return 1"),
        (compile_lua, "while event do pcall(function() while true do end end) end return 1"),
        (compile_lua, "pcall(function() while event do end end) return 1"),
        (compile_lua, "coroutine.wrap(function() while event do end end)() return 1"),
        (compile_lua, "return event and ('a'):rep(60):find(('a*'):rep(30) .. 'b') or 1"),
        (compile_lua, "return event and ('a'):rep(1e4):gsub('.', ('b'):rep(1e5)) or 1"),
        (compile_lua, "local t = 1 for _ = 1, event and 60 or 0 do t = {t, t} end return t"),
        (compile_lua, "return event and ('abcdefgh'):rep(1e9) or 1"),
    ],
)
def test_a_runaway_is_stopped_and_the_next_event_is_served(compile_script, text):
    script = compile_script(text)
    with pytest.raises(EvaluationError, match="the script was stopped"):
        script(True)
    assert script(False) == 1


@pytest.mark.parametrize("table", ["string", "getmetatable('').__index", "_G['str' .. 'ing']"])
def test_no_way_to_the_string_library_lets_a_change_outlast_its_run(table):
    assert compile_lua(f"{table}.upper = function() return 1 end return ('a'):upper()")({}) == 1
    assert compile_lua("return ('a'):upper()")({}) == "A"


async def test_a_runaway_in_a_batch_costs_only_its_own_event():
    script, batch = jq_script("if .n == 2 then 0 | until(false; .) else .n end"), [{"n": n} for n in range(5)]
    assert await script.fetch_ahead(batch[:2]) >= 1
    done = 0
    while done < len(batch):
        done += await script.fetch_ahead(batch[done:])
    with pytest.raises(EvaluationError, match="more than 1 s"):
        script.peek(batch.pop(2))
    assert [script.peek(data)[0] for data in batch] == [0, 1, 3, 4]


def test_a_worker_that_is_killed_costs_no_event():
    script = compile_jq(".a")
    assert script({"a": 1}) == 1
    for worker in workers("jq"):
        worker.kill()
    assert script({"a": 2}) == 2


def test_a_worker_has_none_of_the_environment():
    code = (
        "import psutil; from tocsin.languages.scripts.jq import compile_jq; compile_jq('.');"
        "(child,) = psutil.Process().children(); print(child.pid, *child.environ())"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "API_TOKEN": "dummy"}, text=True)
    pid, *names = output.split()
    assert "TZ" in names
    assert "API_TOKEN" not in names
    assert not psutil.pid_exists(int(pid))


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(compile_jq(". + 1"), range(200))) == list(range(1, 201))


@pytest.mark.parametrize("odd", ["empty", "error", "., .", "., error", "halt", "., halt", "null", "repeat(1)", "nan"])
async def test_a_batch_gets_the_answers_that_its_events_would_get_alone(odd):
    def answers():
        for data in batch:
            try:
                yield script(data)
            except EvaluationError as error:
                yield str(error)

    script, batch = jq_script(f"if .n == 3 then {odd} end"), [{"n": n % 5, "long": 10**20 + 1} for n in range(10)]
    alone, done = list(answers()), 0
    while done < len(batch):
        done += await script.fetch_ahead(batch[done:])
    assert list(answers()) == alone
