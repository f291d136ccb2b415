from contextlib import suppress

from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.actions import firing_of, item, trigger_of
from tocsin.core.errors import EvaluationError
from tocsin.triggers.framework.editing import TemplateEditor


def items(prefix):
    dests = st.sampled_from(["url", "host", "headers.X-A", "headers.X-B", "headers.Content-Length"])
    operations = st.sampled_from(["overwrite", "append", "prepend"])
    sources = st.sampled_from([{"key": "v"}, {"key": "no"}, {"value": "/x"}, {"of": "absent", "value": "y"}])
    one = st.builds(lambda dest, how, source: item(prefix + dest, operation=how, **source), dests, operations, sources)
    return st.lists(one, max_size=3)


@given(items("http."), items(""), st.sampled_from(["a/b", "..", "a\nb", "http://other.invalid/", 3, None, {"a": 1}]))
def test_editing_an_action_directly_is_the_same_as_editing_its_template(outer, inner, value):
    block = {"url": "http://h.invalid/", "headers": {"X-A": "a"}, "parameters": inner}
    trigger, firing = trigger_of({"http": block}, parameters=outer), firing_of({"v": value})
    editor = TemplateEditor(trigger.template, trigger.parameters)

    def outcome(edit):
        try:
            return dict(edit(firing))
        except EvaluationError as error:
            return str(error)

    assert outcome(editor.action_for) == outcome(lambda firing: editor.edit(firing)[0])
    assert (trigger.template.http.url, trigger.template.http.headers) == ("http://h.invalid/", {"X-A": "a"})


VALUES = st.sampled_from(["a", "b.c", "", "a/b", "..", "a\nb", "http://other.invalid/", 3, True, None, {"a": 1}])


@given(items("http."), items(""), st.sampled_from(["", "/", "/?q="]), st.lists(VALUES, min_size=1, max_size=3))
def test_editing_for_many_firings_at_once_is_the_same_as_for_each(outer, inner, path, values):
    block = {"url": f"http://h.invalid{path}", "headers": {"X-A": "a"}, "parameters": inner}
    trigger, firings = trigger_of({"http": block}, parameters=outer), [firing_of({"v": value}) for value in values]
    editor = TemplateEditor(trigger.template, trigger.parameters)

    def unless_refused(edit):
        with suppress(EvaluationError):
            return edit()

    def together():
        columns = editor.columns_for(firings)
        assume(columns is not None)
        return [dict(editor.action_in(columns, row)) for row in range(len(firings))]

    assert unless_refused(together) == unless_refused(lambda: [dict(editor.action_for(each)) for each in firings])
