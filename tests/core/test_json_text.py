import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.bus import wire
from tocsin.core.event import too_deep
from tocsin.core.json_text import nests_deeper, read_json

LARGEST = sys.float_info.max
MENDED = [
    pytest.param(rb'{"n": 1, "t": "cut \ud83d"}', {"n": 1, "t": "cut \ufffd"}, id="a first half"),
    pytest.param(rb'{"\uDE00": "\ud83d\ud83d\ude00"}', {"\ufffd": "\ufffd😀"}, id="halves beside a whole"),
    pytest.param(rb'["\\ud83d", "1e400", "\ud83d"]', ["\\ud83d", "1e400", "\ufffd"], id="text that looks like them"),
    pytest.param(b"[1e400, -1e400, 1e-400, 18446744073709551617]", [LARGEST, -LARGEST, 0, 2**64 + 1], id="numbers"),
    pytest.param(b"[" + b"9" * 5000 + b"]", [LARGEST], id="5,000 digits"),
]


@pytest.mark.parametrize(("text", "value"), MENDED)
def test_what_no_event_can_hold_is_mended(text, value):
    assert read_json(text) == value


@pytest.mark.parametrize(("text", "value"), MENDED)
def test_it_is_mended_in_what_others_put_on_the_bus(text, value):
    message = b'{"id": "1", "source": "s", "subject": "e", "data": %s}' % text
    assert (wire.decode(message, 0).data, wire.id_of(message)) == (value, "1")


@pytest.mark.parametrize(
    "text", [b"", b"[NaN]", b"[1e400, Infinity]", rb'["\ud83d",]', b'"\xff"', "1".encode("utf-16")]
)
def test_what_is_not_json_is_still_refused(text):
    with pytest.raises(ValueError, match=r"(?i)JSON|truncated|UTF-8|range"):
        read_json(text)


_texts = st.text('[]{}"\\,a\n', max_size=5)
_documents = st.recursive(_texts | st.none(), lambda inner: st.lists(inner) | st.dictionaries(_texts, inner))


@given(_documents, st.integers(0, 5))
def test_the_text_tells_the_depth_whatever_its_strings_hold(document, limit):
    assert nests_deeper(json.dumps(document).encode(), limit) == too_deep(document, limit)
