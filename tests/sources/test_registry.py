import pytest

from tests.support.sources import faults_in, secret
from tocsin.core.times import parse_time
from tocsin.resources.loading.data_paths import DATA_FIELDS
from tocsin.sources.base import go_time
from tocsin.sources.registry import Sources

TLS = {"serverCertSecret": secret("cert"), "serverKeySecret": secret("key")}


def listener(endpoint="/a", port=12000, **fields):
    return {"endpoint": endpoint, "port": port} | fields


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({}, "there are no events"),
        ({"webhook": {"a": listener(port=7777)}}, "webhook.a.port: Tocsin uses 7777"),
        ({"nsq": {"a": {"topic": "t"}}}, "nsq: Value error, not supported yet"),
        ({"webhook": {"a": listener()}, "calendar": {"a": {"interval": "1s"}}}, "'a' is also used under calendar"),
        (
            {"webhook": {"a": listener("/x/{id}"), "b": listener("/x/{name}", "12000")}},
            "webhook.b.endpoint: webhook.a already serves POST /x/{name} on port 12000",
        ),
        (
            {"github": {"a": {"webhook": listener()}}, "gitlab": {"b": {"webhook": listener("/b", **TLS)}}},
            "gitlab.b.webhook.port: github.a has port 12000 with other TLS settings",
        ),
    ],
)
def test_faults(spec, fault):
    assert fault in faults_in(spec)


def test_types_mix_and_share_ports():
    spec = {
        "webhook": {"post": listener(), "get": listener(method="GET"), "secure": listener(port=12001, **TLS)},
        "github": {"git": {"webhook": listener("/git")}},
        "calendar": {"tick": {"interval": "1s"}},
    }
    assert faults_in(spec) == ""
    entries = Sources.model_validate(spec).entries()
    assert {name: (kind, source.listen_port, source.singly) for kind, name, source in entries} == {
        "post": ("webhook", 12000, False),
        "get": ("webhook", 12000, False),
        "secure": ("webhook", 12001, False),
        "git": ("github", 12000, False),
        "tick": ("calendar", None, True),
    }


@pytest.mark.parametrize(
    ("time", "zone", "text"),
    [
        ("2026-01-02T03:04:05.678Z", "UTC", "2026-01-02 03:04:05.678 +0000 UTC"),
        ("2026-07-02T03:04:00Z", "America/New_York", "2026-07-01 23:04:00 -0400 EDT"),
    ],
)
def test_go_time(time, zone, text):
    assert go_time(parse_time(time), zone) == text


def test_every_type_lists_the_fields_of_its_data_unless_the_sender_chooses_them():
    built = {field.alias or name for name, field in Sources.model_fields.items() if field.default == {}}
    assert built - {"generator", "slack"} == DATA_FIELDS.keys()
