import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.net import urls
from tocsin.net.urls import origin_of, proxy_for, split_url


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        (".svc, 192.0.2.0/24", "a.invalid", False),
        (".svc, 192.0.2.0/24", "a.svc", True),
        (".svc, 192.0.2.0/24", "192.0.2.7", True),
        (".svc, 192.0.2.0/24", "198.51.100.7", False),
        ("", "127.0.0.1", True),
        ("", "[::1]", True),
        ("", "localhost", True),
        ("*.corp.invalid", "a.b.corp.invalid", True),
        ("*.corp.invalid", "notcorp.invalid", False),
        ("a.svc,*", "b.invalid", True),
        ("Corp.Invalid b.invalid", "A.corp.invalid", True),
        ("a.invalid:443", "a.invalid", True),
        ("a.invalid:8443", "a.invalid", False),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("2001:db8::/32", "[2001:db8::1]", True),
    ],
)
def test_no_proxy(no_proxy, host, direct):
    proxy = proxy_for(origin_of(f"https://{host}/"), {"https": "proxy.invalid:3128", "no": no_proxy})
    assert proxy == (None if direct else "http://proxy.invalid:3128")


@pytest.mark.parametrize(
    ("url", "authority", "path"),
    [
        ("HTTP://Host.invalid", "host.invalid", "/"),
        ("https://me:pw@bücher.invalid:443?q#part", "xn--bcher-kva.invalid", "/?q"),
        ("http://[::1]:81/a%2Fb c\n", "[::1]:81", "/a%2Fb%20c"),
    ],
)
def test_a_url_is_split_for_the_wire(url, authority, path):
    origin, rest = split_url(url)
    assert (origin.authority, rest) == (authority, path)


@pytest.mark.parametrize(
    "url", ["", "host/path", "ftp://host", "http://", "http://host:0", "http://host:x", "http://[x"]
)
def test_what_is_no_url(url):
    assert split_url(url) is None


@given(st.from_regex(r"https?://[-a-z0-9.A]{1,12}(:[0-9]{0,6}|:80|:443)?", fullmatch=True))
def test_a_plain_origin_is_read_as_yarl_reads_it(text):
    assert origin_of(text) == urls._normalised_origin(text)
