from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.actions import firing_of, item, performer_of, performing
from tests.support.receivers import WebServer

BASE = "http://127.0.0.1:9"
TEXT = st.text(st.sampled_from("a.%/?#&=@:\\ \n+;2eEé{}"), min_size=1, max_size=8)


def url_preview(url, data, *parameters):
    return performer_of({"http": {"url": url}}, parameters=list(parameters)).preview(firing_of(data))


def appended(key="v", **source):
    return item("http.url", key, operation="append", **source)


def template(text, operation="overwrite", **source):
    return item("http.url", dataTemplate=text, operation=operation, **source)


@pytest.mark.parametrize(
    ("url", "value", "parameters", "wanted"),
    [
        (f"{BASE}/users/", "u42", [appended()], f"{BASE}/users/u42"),
        (f"{BASE}/users/", "../a?b#c", [appended()], f"{BASE}/users/..%2Fa%3Fb%23c"),
        (f"{BASE}/?q=", "a&admin=1", [appended()], f"{BASE}/?q=a%26admin%3D1"),
        (f"{BASE}/", "a/b", [appended(), appended(None, value="/x?y=1")], f"{BASE}/a%2Fb/x?y=1"),
        (f"{BASE}/", "", [appended("missing", value="all/of")], f"{BASE}/all/of"),
        (BASE, "a/b", [template("/u/{{ .Input.v }}?x=1", "append")], f"{BASE}/u/a%2Fb?x=1"),
        (f"{BASE}/?q=", "a&b", [template("{{ .Input.v | urlquery }}", "append")], f"{BASE}/?q=a%26b"),
        ("placeholder", "http://h.invalid/a/b?c=d", [item("http.url", "v")], "http://h.invalid/a/b?c=d"),
        ("placeholder", "a/b", [template("http://h.invalid/{{ .Input.v }}/c")], "http://h.invalid/a%2Fb/c"),
        ("placeholder", "http://h.invalid/a", [template("{{ .Input.v }}/hook")], "http://h.invalid/a/hook"),
        ("/hook", "http://h.invalid", [item("http.url", "v", operation="prepend")], "http://h.invalid/hook"),
    ],
)
def test_the_manifest_shapes_a_url_and_the_event_fills_it(url, value, parameters, wanted):
    preview = url_preview(url, {"v": value}, *parameters)
    assert (preview.error, preview.template["http"]["url"]) == (None, wanted)


@pytest.mark.parametrize(
    ("url", "value", "parameters", "message"),
    [
        ("http://api.invalid", ".evil.invalid", [appended()], "host"),
        (BASE, "0", [appended()], "host"),
        (f"{BASE}/users/", "..", [appended()], "segment"),
        (f"{BASE}/users/", ".", [appended(), appended()], "segment"),
        (BASE, "..", [template("http://h.invalid/a/{{ .Input.v }}/b")], "segment"),
        (BASE, "%2e%2E", [template("http://h.invalid/a/{{ .Input.v }}/b?q={{ .Input.v | urlquery }}")], "segment"),
        (BASE, "file:///x", [item("http.url", "v")], "http.url: must be a URL"),
    ],
)
def test_what_escaping_cannot_mend_is_refused(url, value, parameters, message):
    assert message in url_preview(url, {"v": value}, *parameters).error


@given(TEXT, TEXT)
def test_appended_text_comes_back_whole(segment, term):
    parameters = appended("segment"), appended(None, value="/end?q="), appended("term")
    preview = url_preview(f"{BASE}/users/", {"segment": segment, "term": term}, *parameters)
    if segment in (".", ".."):
        assert preview.error
        return
    parts = urlsplit(preview.template["http"]["url"])
    assert (parts.netloc, parts.fragment, parse_qsl(parts.query)) == ("127.0.0.1:9", "", [("q", term)])
    assert list(map(unquote, parts.path.split("/"))) == ["", "users", segment, "end"]


async def test_escapes_reach_the_wire_and_each_firing_starts_from_the_template():
    async with WebServer() as server:
        block = {"url": f"{server.url}/u/", "parameters": [item("url", "v", operation="append")]}
        async with performing({"http": block}) as performer:
            for value in ("../a?b", "%2e%2e", "..;a=b"):
                await performer.perform(firing_of({"v": value}))
    assert [request.target for request in server.requests] == ["/u/..%2Fa%3Fb", "/u/%252e%252e", "/u/..%3Ba%3Db"]


@pytest.mark.parametrize(
    ("url", "value", "parameter", "wanted"),
    [
        (f"{BASE}/", "a/b%2Fc 5%?#:", appended(urlEscape="path"), f"{BASE}/a/b%2Fc%205%25%3F%23%3A"),
        (BASE, "/a/b", appended(urlEscape="path"), f"{BASE}/a/b"),
        (f"{BASE}/", "../a?b=c", appended(urlEscape="none"), f"{BASE}/../a?b=c"),
        ("", "a/b", template("http://h.invalid/{{ .Input.v }}/c", urlEscape="path"), "http://h.invalid/a/b/c"),
        ("", "h.invalid:81", template("http://{{ .Input.v }}/c", urlEscape="path"), "http://h.invalid:81/c"),
        ("", "http://h.invalid/a?b", item("http.url", "v", urlEscape="path"), "http://h.invalid/a?b"),
        ("", "a?b", template('{{ printf "http://h.invalid/%s" .Input.v }}', urlEscape="none"), "http://h.invalid/a?b"),
        ("", "http://h.invalid/a?b", template('{{ printf "%s&c=%d" .Input.v 1 }}'), "http://h.invalid/a?b&c=1"),
        ("", "a", template('{{ printf "http://h.invalid/%s" .Input.v }}\n'), "http://h.invalid/a"),
        ("", ["http://h.invalid", "/a?b"], template('{{ join "" .Input.v | trim }}'), "http://h.invalid/a%3Fb"),
        ("", "http://old/a?b", template('{{ .Input.v | replace "old" "h.invalid:81" }}'), "http://h.invalid:81/a?b"),
        (f"{BASE}/", "a/b", template('{{ printf "%s/c" .Input.v | urlquery }}', "append"), f"{BASE}/a%2Fb%2Fc"),
        (f"{BASE}/", "a/b", template('{{ printf "%s/c" .Input.v | b64enc }}', "append"), f"{BASE}/YS9iL2M%3D"),
        (f"{BASE}/", "a/b", template('{{ .Input.v }}{{ printf "/%s" .Input.v }}', "append"), f"{BASE}/a%2Fb/a/b"),
        (f"{BASE}/", "a/b", template('{{ if eq (print "a/b") .Input.v }}y/{{ end }}', "append"), f"{BASE}/y/"),
    ],
)
def test_ways_of_escaping(url, value, parameter, wanted):
    preview = url_preview(url, {"v": value}, parameter)
    assert (preview.error, preview.template["http"]["url"]) == (None, wanted)


JOINING = [
    'printf "http://h.invalid/%s?p=1" .Input.v',
    "- printf `http://h.invalid/%[1]v?p=%[2]d` .Input.v 1 -",
    '.Input.v | printf "http://h.invalid/%s?p=1"',
    'printf "%s/%s?p=1" "http://h.invalid" .Input.v',
    'printf "%s/%s?p=1" .Input.base .Input.v',
    'print "http://h.invalid/" .Input.v "?p=1"',
    'println (print "http://h.invalid/" .Input.v "?p=1") | trim',
    'cat "http://h.invalid/" .Input.v "?p=1" | nospace',
    'cat "http://h.invalid/" .Input.v "?p=1" | replace " " ""',
    'list "http://h.invalid" (print .Input.v "?p=1") | join "/"',
    'printf "HTTP://h.invalid/%s?p=1/" .Input.v | lower | trimSuffix "/"',
    '$u := printf "http://h.invalid/%s" .Input.v }}{{ print $u "?p=1"',
    'with printf "http://h.invalid/%s?p=1" .Input.v }}{{ . }}{{ end',
    'define "u" }}{{ printf "http://h.invalid/%s?p=1" . }}{{ end }}{{ template "u" .Input.v',
]


def joined(action, value):
    text = f"{{{{{action}}}}}" if action[0] == "-" else f"{{{{ {action} }}}}"
    return url_preview("", {"v": value, "base": "http://h.invalid"}, template(text))


@pytest.mark.parametrize("action", JOINING)
def test_text_that_is_joined_into_a_url_is_treated_as_a_path(action):
    preview = joined(action, "a/b?c=\x03#")
    assert (preview.error, preview.template["http"]["url"]) == (None, "http://h.invalid/a/b%3Fc%3D%03%23?p=1")
    assert "segment" in joined(action, "a/../b").error


def test_a_pattern_that_is_filled_in_keeps_the_events_text_in_its_place():
    preview = joined('"http://h.invalid/ID?p=1" | replace "ID" .Input.v', "a?b")
    assert preview.template["http"]["url"] == "http://h.invalid/a%3Fb?p=1"


def test_a_url_whose_parts_cannot_be_told_apart_is_refused():
    assert "urlEscape: none" in joined('printf "http://h.invalid/%s" .Input.v | b64enc | b64dec', "a?b").error


@pytest.mark.parametrize("value", ["..", "a/./b", "%2e%2E/b", ".%2e", "a%2F..%2Fb", "a/..;x/b", "..\\b", "%252e%252e"])
def test_a_path_has_no_way_up_however_it_is_spelt(value):
    assert "segment" in url_preview(f"{BASE}/a/", {"v": value}, appended(urlEscape="path")).error


def test_a_path_cannot_cut_a_host_short():
    parameter = template("http://{{ .Input.v }}.h.invalid/", urlEscape="path")
    preview = url_preview("", {"v": "other.invalid/"}, parameter)
    assert preview.error or urlsplit(preview.template["http"]["url"]).hostname.endswith(".h.invalid")
    assert "host" in url_preview("http://h.invalid", {"v": ".other.invalid/"}, appended(urlEscape="path")).error
