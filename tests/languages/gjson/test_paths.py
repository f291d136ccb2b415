import copy
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.gjson import MISSING, as_text, compile_path, path_warnings
from tocsin.languages.gjson.destinations import MAX_PADDING, compile_destination

DATA = {
    "repo": {"name": "tocsin", "owner": None, "a.b": 1, "X-Y": 2, "0": "zero", "@type": "git"},
    "jobs": [
        {"name": "lint", "secs": 4, "ok": True, "tags": ["py", "fast"]},
        {"name": "test", "secs": 90.5, "ok": False, "tags": ["py"]},
        {"name": "ship (eu)", "secs": 30, "tags": []},
    ],
    "ports": [80, 443, [8080, [9090]]],
    "text": '{"id": 7}',
}

FOUND = {
    "repo.name": "tocsin",
    "repo.owner": None,
    r"repo.a\.b": 1,
    "repo.X-Y": 2,
    "repo.0": "zero",
    "repo.@type": "git",
    "repo|name": "tocsin",
    "re*.n?me": "tocsin",
    "*.0.name": "lint",
    "ports.1": 443,
    "jobs.#": 3,
    "jobs.#.ok": [True, False],
    "jobs.#.nope": [],
    "jobs.#.tags.0": ["py", "py"],
    "jobs.#.tags|0": ["py", "fast"],
    'jobs.#(name=="test").secs': 90.5,
    'jobs.#[name="test"].secs': 90.5,
    'jobs.#( name == "ship (eu)" ).secs': 30,
    r'jobs.#(name=="l\u0069nt").secs': 4,
    "jobs.#(secs>=30)#.name": ["test", "ship (eu)"],
    "jobs.#(secs<30)#|#": 1,
    "jobs.#(secs>999)#.name": [],
    'jobs.#(name%"*t")#.name': ["lint", "test"],
    'jobs.#(name!%"*t").secs': 30,
    "jobs.#(ok)#.name": ["lint", "test"],
    "jobs.#(ok!=true)#.name": ["test"],
    "jobs.#(ok==~false)#.name": ["test", "ship (eu)"],
    "jobs.#(ok==~true)#.name": ["lint"],
    "jobs.#(ok==~null)#.secs": [30],
    "jobs.#(ok!=~*)#.secs": [30],
    'jobs.#(tags.#(=="fast"))#.name': ["lint"],
    "ports.#(>100)": 443,
    "[repo.name,nope,ports.0]": ["tocsin", 80],
    '{repo.name,"n":jobs.#,k:!"v",ports.#}': {"name": "tocsin", "n": 3, "k": "v", "_": 3},
    "repo.[name,X-Y].1": 2,
    "jobs.#.{name}|0": {"name": "lint"},
    "[!true,!-1.5,![1]]": [True, -1.5, [1]],
    "..0.repo.name": "tocsin",
    "@this.repo.@valid.name": "tocsin",
    "ports|@reverse|1": 443,
    "ports.@flatten": [80, 443, 8080, [9090]],
    'ports.@flatten:{"deep":true}.3': 9090,
    "jobs.@join.name": "ship (eu)",
    "jobs.2.@keys": ["name", "secs", "tags"],
    "jobs.2.@values": ["ship (eu)", 30, []],
    "ports.2.@tostr": "[8080,[9090]]",
    "text|@fromstr|id": 7,
    "{n:jobs.#.name,ok:jobs.#.ok}.@group.1": {"n": "test", "ok": False},
    "@dig:secs": [4, 90.5, 30],
    "jobs.@dig:tags.0|#": 2,
}


@pytest.mark.parametrize(("path", "expected"), FOUND.items(), ids=list(FOUND))
def test_finds(path, expected):
    assert json.dumps(compile_path(path)(DATA)) == json.dumps(expected)


@pytest.mark.parametrize(
    "path",
    [
        *("nope", "repo.name.0", "repo.owner.x", "ports.3", "ports.-1", "ports[0]", ".repo", "$.repo", "text.id"),
        *("repo.#", 'jobs.#(name=="x")', "repo.name,ports.0", "repo.@nope", "repo.name|@fromstr", r"re\*"),
    ],
)
def test_finds_nothing(path):
    assert compile_path(path)(DATA) is MISSING


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ('jobs.#(name=="x"', "never closed"),
        ('jobs.#(name=="x)', "never closed"),
        ("[a,b", "never closed"),
        ("[a]b", "expected a dot or a pipe"),
        ("jobs.#(!ok)", "no operator"),
        ("jobs.#(ok==~yes)", "~true"),
        ("jobs.#.[a|b]", "use a dot"),
        ('@join:{"preserve":true}', "not supported"),
        ("a." * 200, "at most 100 parts"),
    ],
)
def test_refuses(path, message):
    with pytest.raises(CompileError, match=message):
        compile_path(path)


def test_pretty_changes_only_the_text():
    assert (
        as_text(compile_path("jobs.2|@pretty")(DATA)) == '{\n  "name": "ship (eu)",\n  "secs": 30,\n  "tags": []\n}\n'
    )
    assert as_text(compile_path('ports.2.@pretty:{"width":9,"indent":" "}')(DATA)) == "[\n 8080,\n [9090]\n]\n"
    assert as_text(compile_path("ports.@pretty.@ugly")(DATA)) == "[80,443,[8080,[9090]]]"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.50, "1.5"),
        (3.0, "3"),
        (1e21, "1" + "0" * 21),
        (1e-7, "0.0000001"),
        (2**70, str(2**70)),
        (None, ""),
        (True, "true"),
    ],
)
def test_text(value, text):
    assert as_text(value) == text


def test_a_glob_does_not_backtrack_without_end():
    assert compile_path("*a" * 30 + "b")({"a" * 5000: 1}) is MISSING


@pytest.mark.parametrize(("text", "meant"), [("$.body.items[0].id", "body.items.0.id"), ("a.b,a.c", "[a.b,a.c]")])
def test_another_languages_spelling_gets_advice(text, meant):
    [fault] = path_warnings(("path",), text)
    assert fault.warning
    assert f"did you mean {meant!r}" in fault.message
    assert not list(path_warnings(("path",), 'body.items.#(name=="a[0]").id'))


def write(document, dest, value="V"):
    return compile_destination(dest)(document, lambda _current: value)


@pytest.mark.parametrize(
    ("before", "dest", "after"),
    [
        ({}, "a.b", {"a": {"b": "V"}}),
        ({}, "a.2.b", {"a": [None, None, {"b": "V"}]}),
        ({}, "a.-1", {"a": ["V"]}),
        ({"a": [1]}, "a.-1.b", {"a": [1, {"b": "V"}]}),
        ({"a": [1, 2]}, "a.0", {"a": ["V", 2]}),
        ({}, "a.:0", {"a": {"0": "V"}}),
        ({"a": {}}, "a.0", {"a": {"0": "V"}}),
        ({}, r"labels.app\.io/name", {"labels": {"app.io/name": "V"}}),
        ({"a": 1}, "a.b", {"a": {"b": "V"}}),
        ({}, "a[0]", {"a[0]": "V"}),
        ({}, "@timestamp", {"@timestamp": "V"}),
        (MISSING, "0", ["V"]),
        ([{"n": "a", "v": 1}, {"n": "b", "v": 2}], '#(n=="b").v', [{"n": "a", "v": 1}, {"n": "b", "v": "V"}]),
        ([{"n": "a"}], '#(n=="a").v', [{"n": "a"}]),
        ([1, 5, 7], "#(>2)#", [1, "V", "V"]),
        ({"p": [{"v": 1}, {}, {"v": 2}]}, "p.#.v", {"p": [{"v": "V"}, {}, {"v": "V"}]}),
        ({"ab": 1, "ac": 2}, "a*", {"ab": "V", "ac": 2}),
        ({}, "p.#.v", {}),
    ],
)
def test_writes(before, dest, after):
    assert write(before, dest) == after


@pytest.mark.parametrize(
    ("dest", "message"), [("a.name", "an array is there"), (f"a.{MAX_PADDING + 2}", "past the end")]
)
def test_a_write_can_fail(dest, message):
    with pytest.raises(EvaluationError, match=message):
        write({"a": [1]}, dest)


@pytest.mark.parametrize("dest", ["a|b", "a.@reverse.0", "a.#(n==1"])
def test_refuses_a_dest(dest):
    with pytest.raises(CompileError):
        compile_destination(dest)


documents = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("ab1", max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "0"]), inner),
    max_leaves=10,
)
PIECES = [*'ab0..|#*?\\()[]{},:"!=<%~', "-1", "#(", ")#", "==", "@pretty", "@dig:", "@keys", "@fromstr", "@group"]
jumbles = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
keys = st.lists(st.text(min_size=1, max_size=4), min_size=1, max_size=4)


def spell(names):
    return ".".join(re.sub(r"(?s)(\W)", r"\\\1", name) for name in names)


@pytest.mark.parametrize(
    ("text", "document"),
    [
        ("|".join(["[@this,@this]"] * 40), "x" * 1000),
        ("|".join(["@tostr"] * 60), "x"),
        ("#." + ".".join(["[@this,@this]"] * 8), ["x" * 1000] * 1000),
        ("#(" + ".".join(["[@this,@this]"] * 30) + ")", [["x" * 1000]]),
        ("@dig:@dig:@dig:@dig:nothing", json.loads("[" * 90 + f'"{"x" * 1000}"' + "]" * 90)),
        ("@group", {"k" * 10_000: [0] * 10_000}),
        ('@pretty:{"indent":"        "}', json.loads("[" * 90 + "{}," * 30_000 + "0" + "]" * 90)),
    ],
    ids=["multipaths", "tostr", "for each item", "in a query", "dig", "group", "pretty"],
)
def test_what_a_path_builds_is_bounded(text, document):
    with pytest.raises(EvaluationError, match="more than 16 MiB"):
        compile_path(text)(document)


def test_each_evaluation_has_the_whole_bound():
    text = "x" * 2**20
    assert all(compile_path("[@this,@this]")(text) == [text, text] for _ in range(20))


@given(jumbles, documents)
def test_any_text_is_refused_or_runs_without_changing_the_data(text, document):
    before = copy.deepcopy(document)
    for run in (lambda: as_text(compile_path(text)(document)), lambda: write(document, text)):
        try:
            run()
        except (CompileError, EvaluationError):
            continue
    assert document == before


@given(keys, documents)
def test_any_key_can_be_escaped(names, value):
    document = value
    for name in reversed(names):
        document = {name: document}
    assert compile_path(spell(names))(document) == value


@given(keys, documents)
def test_what_is_written_is_read_back(names, value):
    assert compile_path(spell(names))(write({}, spell(names), value)) == value


@given(st.lists(st.sampled_from(["a", "b", "0", "1"]), min_size=1, max_size=4), documents)
def test_the_fast_route_agrees_with_the_general_one(names, document):
    assert compile_path(".".join(names))(document) is compile_path("|".join(names))(document)


@given(st.lists(st.integers(-3, 3)), st.integers(-3, 3))
def test_a_query_selects_as_python_does(numbers, bound):
    items = [{"n": number} for number in numbers]
    assert compile_path(f"#(n>={bound})#.n")(items) == [number for number in numbers if number >= bound]


@given(documents)
def test_pretty_text_is_the_same_json(document):
    assert json.loads(as_text(compile_path("@pretty")([document]))) == [document]
