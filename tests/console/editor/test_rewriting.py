"""An edit changes the lines that it must, and no others."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.servers import ROOT
from tocsin.console.editor.text.rewriting import fingerprint, rewritten
from tocsin.console.editor.text.writing import written
from tocsin.languages.documents import read_document

TEXT = """\
# About it all.
name:   'quoted'   # odd spacing
steps:
# the first
- where: data.a > 1   # why

# the second
- alert:
    when: data.b
    for: 10s  # long enough
flow: {a: 1,   b: [x, z]}
script: |
  return 1 # no comment
log: {}
"""
SENSORS = [
    piece.partition("\n")[2] if piece.startswith("---") else piece
    for file in sorted(ROOT.glob("examples/*/*.yaml"))
    for piece in file.read_text().replace("\n---", "\n\0---").split("\0")
    if "\nkind: Sensor\n" in piece
]
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(),
    st.sampled_from(["on", "y", "1e3", "0o7", "007", "+31", "a: b", "a, b", "# c", "x\ny\n", " x\ny", "<<", "it's"]),
)
VALUES = st.recursive(SCALARS, lambda each: st.lists(each, max_size=3) | st.dictionaries(st.text(), each, max_size=3))


def edited(change, text=TEXT):
    value = copy.deepcopy(read_document(text).value)
    change(value)
    result = rewritten(text, value)
    assert fingerprint(read_document(result).value) == fingerprint(value)
    return result


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (lambda v: v["steps"][1]["alert"].update({"for": "1m"}), "10s", "1m"),
        (lambda v: v["steps"][0].update(where="a ? b : c"), "data.a > 1", '"a ? b : c"'),
        (lambda v: v["steps"][1]["alert"].update(clearFor="5s"), "enough\n", "enough\n    clearFor: 5s\n"),
        (lambda v: v["steps"][1]["alert"].pop("when"), "    when: data.b\n", ""),
        (lambda v: v["steps"].insert(1, {"set": {"a": "1"}}), "# why\n", '# why\n- set:\n    a: "1"\n'),
        (lambda v: v["steps"].pop(0), "# the first\n- where: data.a > 1   # why\n\n", ""),
        (lambda v: v["flow"]["b"].append("a, b"), "z]", 'z, "a, b"]'),
        (lambda v: v["flow"].pop("a"), "a: 1,   ", ""),
        (lambda v: v["log"].update(intervalSeconds=5), "log: {}", "log:\n  intervalSeconds: 5"),
        (lambda v: v.update(script="a\nb\n"), "  return 1 # no comment", "  a\n  b"),
        (lambda v: v["flow"].update(a=True), "a: 1,", "a: true,"),
    ],
)
def test_only_what_changed_is_written(change, old, new):
    assert edited(change) == TEXT.replace(old, new)


def test_comments_move_with_their_items():
    moved = edited(lambda value: value["steps"].reverse())
    assert "steps:\n# the second\n- alert:\n" in moved
    assert "# long enough\n# the first\n- where: data.a > 1   # why\n" in moved


def test_an_alias_stays_until_it_would_be_wrong():
    text = "# top\na: &shared {x: 1}\nb: *shared  # same\nc:\n  <<: *shared\n  z: 2\n"
    assert edited(lambda value: value["c"].update(z=3), text) == text.replace("z: 2", "z: 3")
    assert edited(lambda value: value.update(a={"x": 2}), text) == (
        "# top\na: &shared {x: 2}\nb:  # same\n  x: 1\nc:\n  x: 1\n  z: 2\n"
    )


@given(VALUES)
def test_what_is_written_reads_back_as_a_manifest_and_as_a_test(value):
    for for_kubectl in (True, False):
        document = read_document(written({"v": value}), for_kubectl=for_kubectl)
        assert (fingerprint(document.value), document.problems) == (fingerprint({"v": value}), [])


@given(st.sampled_from(SENSORS), VALUES, st.data())
def test_no_edit_of_an_example_loses_a_comment_of_another_part(text, new, data):
    def change(value):
        holder = value["spec"]["triggers"]
        while True:
            name = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if not (isinstance(holder[name], dict | list) and holder[name] and data.draw(st.booleans())):
                break
            holder = holder[name]
        how = data.draw(st.sampled_from(["set", "remove", "add"]))
        if how == "remove":
            del holder[name]
        elif how == "add" and isinstance(holder, list):
            holder.insert(name, new)
        else:
            holder[name if how == "set" else "added"] = new

    start = text[: text.index("  triggers:")]
    assert edited(change, text).startswith(start)
