import json

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from tocsin.languages.documents import read_documents

# YAML allows a key 1,024 characters, and an escaped one can take 12.
KEYS = st.text(max_size=80)
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


def only(text, **options):
    [document] = read_documents(text, "f.yaml", **options)
    return document


@pytest.mark.parametrize(
    ("spelled", "value"),
    [
        ("22:00:00", "22:00:00"),
        ("2026-01-05", "2026-01-05"),
        ("2026-01-05T10:00:00Z", "2026-01-05T10:00:00Z"),
        ("=", "="),
        ("1e3", 1000.0),
        ("0755", 493),
        ("0o17", 15),
        ("0x1F", 31),
        ("1_000", 1000),
        ("1.2.3", "1.2.3"),
        ("on", True),
        ("NO", False),
        ("'on'", "on"),
        ("~", None),
        ("!!str 5", "5"),
        ("!!int '5'", 5),
        ("!!python/object:os.system x", "x"),
    ],
)
def test_scalars_are_typed_as_kubernetes_types_them(spelled, value):
    found = only(f"a: {spelled}").value["a"]
    assert (found, type(found)) == (value, type(value))


def test_names_are_text_and_a_surprising_one_is_pointed_out():
    document = only("200: ok\non: 1\nn: 2")
    assert document.value == {"200": "ok", "true": 1, "n": 2}
    assert [(problem.line, problem.warning) for problem in document.problems] == [(2, True), (3, True)]


def test_outside_manifests_only_true_and_false_are_booleans():
    document = only("{on: off, y: n, 007: true}", for_kubectl=False)
    assert (document.value, document.problems) == ({"on": "off", "y": "n", "007": True}, [])


def test_own_fields_win_over_merged_ones():
    assert only("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {z: 3, <<: [*a, *b]}").value["c"] == {
        "x": 1,
        "z": 3,
        "w": 2,
    }


def test_a_duplicate_key_names_both_lines_and_the_last_wins():
    document = only("a:\n  b: 1\na:\n  b: 2\n")
    assert document.value == {"a": {"b": 2}}
    assert document.lines["a", "b"] == 4
    assert str(document.problems[0]).startswith("f.yaml:3: warning: a: is also set on line 1")


def test_a_broken_document_hides_no_other():
    first, broken, last = read_documents("a: 1\n---\nb: [\n---\n# nothing\n--- # note\nc: 3\n", "f.yaml")
    assert (first.value, broken.value, last.value) == ({"a": 1}, None, {"c": 3})
    assert "not valid YAML" in broken.problems[0].message
    assert last.lines["c",] == 7


def test_a_stream_of_json_objects_is_several_documents():
    first, second = read_documents('{"a": "\\ud83d\\ude00"}\n{\n\t"b": 2\n}', "f.json")
    assert (first.value, second.value, second.lines["b",]) == ({"a": "\U0001f600"}, {"b": 2}, 3)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a0: &a0 [xxxxxxxx]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)), "3 MiB"),
        ("a: " + "x" * 3 * 2**20, "3 MiB"),
        ("[" * 100_000, "100 levels"),
        ('{"a":' * 100_000, "100 levels"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(150)), "100 levels"),
        ("a: &a [*a]", "alias"),
        ("a: {{ .Values.x }}", "quote"),
        ("a:\n\tb: 1", "tabs"),
        ("a: \x00", "control character"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, said):
    [problem] = only(text).problems
    assert said in problem.message
    assert not problem.warning


@pytest.mark.parametrize("value", ["*hunter2", '"hunter2', "hunter2: [", "%hunter2", '"\\qhunter2"', "!hunter2!x y"])
def test_a_syntax_error_never_quotes_the_text(value):
    [problem] = only(f"password: {value}").problems
    assert "hunter2" not in str(problem)


@given(st.dictionaries(KEYS, JSON_VALUES, max_size=3), st.sampled_from([None, 1, "\t"]), st.booleans())
@example({"<<": {"a": 1}}, None, False)
def test_json_reads_as_itself(value, indent, escaped):
    assert only(json.dumps(value, indent=indent, ensure_ascii=escaped)).value == value


@given(st.dictionaries(KEYS, JSON_VALUES, max_size=3))
def test_yaml_with_quoted_text_reads_as_itself(value):
    assert only(yaml.safe_dump(value, default_style='"')).value == value


@given(st.text("ab01:-[]{}&*!|>'\"#,?< \n\t.%_\\", max_size=30))
def test_any_text_gives_values_or_problems(text):
    for document in read_documents(text, "f.yaml"):
        assert document.value is not None or document.problems
