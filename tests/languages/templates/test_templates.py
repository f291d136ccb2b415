import copy
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.templates import compile_template, sprig_functions
from tocsin.languages.templates.functions import FUNCTIONS

DATA = {
    "n": 5,
    "id": 9007199254740993,
    "text": "Fix The Bug",
    "null": None,
    "list": [3, 1, 2],
    "map": {"b": 2, "a": 1},
    "headers": {"X-Event": ["push"]},
}


@pytest.mark.parametrize(
    ("action", "output"),
    [
        (".Input.id", "9007199254740993"),
        ('printf "%.0f" .Input.id', "9007199254740993"),
        ('printf "%s %6.2f %d%% %[2]e" "a" .Input.n 3', "a   5.00 3% 5.000000e+00"),
        ("eq .Input.n 5", "true"),
        ("eq .Input.n 4.0 5.0", "true"),
        ("gt .Input.n 4.5", "true"),
        ('kindIs "float64" .Input.n', "true"),
        ("has 1.0 .Input.list", "true"),
        (".Input.nope.deeper", "<no value>"),
        (".Input.null", "<no value>"),
        ('eq .Input.nope "x"', "false"),
        ('.Input.nope | default "é|x" | upper', "É|X"),
        (".Input.nope | toJson", "null"),
        (".Input.nope | empty", "true"),
        ('hasKey .Input.nope "a"', "false"),
        ('printf "%v %s" .Input.nope .Input.null', "<nil> %!s(<nil>)"),
        (".Input.map", "map[a:1 b:2]"),
        (".Input.list", "[3 1 2]"),
        ('index .Input.headers "X-Event" 0', "push"),
        (".Input.text | lower | nospace | substr 0 7", "fixtheb"),
        ('"aGk=" | b64dec', "hi"),
        ('regexReplaceAll "(\\\\w+) .*" .Input.text "${1}!"', "Fix!"),
        ("range $i, $x := .Input.list }}{{ $i }}={{ $x }},{{ end", "0=3,1=1,2=2,"),
        ('(semver "1.2.3").Minor', "2"),
        ('(toDate "2006-01-02Z07:00" "2026-01-05Z").UTC.Format "Jan 2 15:04"', "Jan 5 00:00"),
    ],
)
def test_renders(action, output):
    assert compile_template("{{ " + action + " }}")(DATA) == output


def test_now_has_gos_methods():
    before = int(time.time())
    assert before <= int(compile_template("{{ now.Unix }}")({})) <= time.time()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ .Input.a", "not a Go template"),
        ("\n{{ nope 1 }}", "nope.*line 2"),
        ('{{ env "HOME" }}', "cannot read the environment"),
        ('{{ "$HOME" | expandenv }}', "cannot read the environment"),
        ('{{ getHostByName "localhost" }}', "cannot use the network"),
        ('{{ genPrivateKey "rsa" }}', "not supported"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nest"),
    ],
    ids=lambda value: value[:30],
)
def test_refuses(text, message):
    with pytest.raises(CompileError, match=message):
        compile_template(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ .Input.null.x }}", "not an object"),
        ("{{ .Input.text.upper }}", "not an object"),
        ("{{ .Input.text.__class__ }}", "not an object"),
        ("{{ now.tzinfo }}", "not an object"),
        ("{{ .Input.n | upper }}", "expected str"),
        ('{{ eq .Input.n "5" }}', "incompatible"),
        ('{{ fail "no good" }}', "no good"),
        ("{{ range .Input.id }}{{ end }}", "iteration budget"),
        ('{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "depth"),
        ('{{ repeat .Input.id "x" }}', "MiB"),
        ("{{ until .Input.id }}", "MiB"),
        ("{{ seq .Input.id }}", "MiB"),
        ('{{ indent .Input.id "x" }}', "MiB"),
        ("{{ randAlpha .Input.id }}", "MiB"),
        ('{{ printf "%*d" .Input.id 1 }}', "at most"),
        ('{{ printf "%999999999d" 1 }}', "at most"),
        ('{{ $s := "x" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}', "MiB"),
        ("{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ $l }}", "MiB"),
        ('{{ $d := dict }}{{ set $d "self" $d }}', "MiB"),
    ],
)
def test_fails_on_this_event(text, message):
    with pytest.raises(EvaluationError, match=message):
        compile_template(text)(DATA)


def test_the_event_is_never_changed():
    before = copy.deepcopy(DATA)
    assert compile_template('{{ $_ := set .Input.map "c" 3 }}{{ .Input.map.c }}')(DATA) == "3"
    assert sprig_functions()["unset"](DATA["map"], "a") == {"b": 2}
    assert before == DATA


def test_other_languages_get_plain_results():
    assert sprig_functions()["mustFromJson"]("[1]") == [1]
    assert "env" not in sprig_functions()


operands = st.sampled_from([".Input.n", ".Input.text", ".Input.list", ".Input.map", ".Input.nope", '"%"', "-1", "1.5"])


@given(st.sampled_from([*sorted(sprig_functions()), "printf", "index"]), st.lists(operands, max_size=3), operands)
def test_any_call_gives_text_or_an_evaluation_error(name, arguments, piped):
    data = copy.deepcopy(DATA)
    try:
        output = compile_template(f"{{{{ {piped} | {name} {' '.join(arguments)} }}}}")(data)
    except EvaluationError as error:
        output = str(error)
    assert isinstance(output, str)
    assert data == DATA


PIECES = [
    *' .|()"`$,-\\',
    "{{",
    "}}",
    "if ",
    "end",
    "range ",
    "$x",
    ":=",
    ".Input",
    "now",
    "1e999",
    "09",
    "'",
    "nil",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_refused_or_renders(action):
    try:
        output = compile_template("{{ " + action + " }}")(DATA)
    except (CompileError, EvaluationError) as error:
        output = str(error)
    assert isinstance(output, str)


def test_output_can_always_be_encoded():
    assert compile_template("{{ fromJson .Input }}")(r'"\ud800"').encode() in (b"?", "\ufffd".encode())


@given(st.integers(-(2**63), 2**63))
def test_integers_stay_whole(number):
    assert compile_template('{{ .Input }} {{ printf "%.0f" .Input }}')(number) == f"{number} {number}"


@pytest.mark.parametrize(
    ("action", "output"),
    [
        ('($t.AddDate 0 1 -1).Format "2006-01-02"', "2026-03-02"),
        ('($t.Add -36e11).Format "15:04 -07:00"', "09:30 +02:00"),
        ('($t.Add (mul 90 60000000000)).UTC.Format "15:04"', "10:00"),
        ("$t.Year }} {{ $t.Month }} {{ $t.Day }} {{ $t.Weekday }} {{ $t.YearDay", "2026 January 31 Saturday 31"),
        ('printf "%02d %s %d %3v" $t.Month $t.Month $t.Weekday $t.Hour', "01 January 6  10"),
        (
            'eq $t.Weekday 6 }} {{ eq $t.Weekday.String "Saturday" }} {{ add $t.Month 1 }} {{ int $t.Month',
            "true true 2 1",
        ),
        ("($t.AddDate 0 0 1).Sub $t }} {{ (($t.AddDate 0 0 1).Sub $t).Hours", "24h0m0s 24"),
        ("$t.Before now }} {{ $t.After now }} {{ $t.Equal $t.UTC }} {{ $t.IsZero", "true false true false"),
        ("($t.Truncate 3600000000000).Minute }} {{ ($t.Round 3600000000000).Hour", "0 11"),
        ("$t.UTC }} {{ $t.UnixMilli", "2026-01-31 08:30:00 +0000 UTC 1769848200000"),
        ('$t.AddDate 0 0 1 | unixEpoch }} {{ (dateModify "1h" $t).Hour', "1769934600 11"),
    ],
)
def test_a_time_has_gos_methods(action, output):
    start = '{{ $t := toDate "2006-01-02T15:04Z07:00" "2026-01-31T10:30+02:00" }}'
    assert compile_template(f"{start}{{{{ {action} }}}}")({}) == output


TERMS = st.sampled_from(
    [*(f".Input.{name}" for name in (*DATA, "no", "no.no", "null.no", "list.no")), '"a"', "2", "true"]
)
STEADY = sorted(name for name in FUNCTIONS if not re.search(r"(?i)rand|uuid|now|ago|date|shuffle|encrypt", name))


@settings(max_examples=400)
@given(TERMS, st.sampled_from(STEADY), st.lists(TERMS, max_size=2), st.booleans())
def test_a_plain_pipeline_gives_what_the_interpreter_does(first, name, others, piped):
    def outcome(text):
        try:
            return compile_template(text)(DATA)
        except EvaluationError:
            return None

    action = f"{first} | {name} {' '.join(others)}" if piped else f"{name} {first} {' '.join(others)}"
    assert outcome(f"a{{{{ {action} }}}}") == outcome(f"a{{{{ if true }}}}{{{{ {action} }}}}{{{{ end }}}}")
