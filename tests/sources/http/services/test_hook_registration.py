import asyncio
import base64
import json
import time
from dataclasses import dataclass

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support import hook_apis
from tests.support.ports import free_port
from tests.support.sources import Recorder, entry, faults_in, secret, send
from tests.support.waiting import eventually
from tocsin.sources.http.services import hooks

URL = "https://hooks.example.com/in"
SECRETS = {"s/api": "api-token", "s/hook": "hook-secret"}


@dataclass
class Service:
    kind: str
    fake: type
    base_field: str
    base_path: str
    fields: dict
    path: str
    # What the registered hook must hold.
    hook: dict

    def entry(self, api, **fields):
        webhook = {"port": free_port(), "endpoint": "/in", "url": "https://hooks.example.com/"}
        given = self.fields | {"webhook": webhook, self.base_field: api.url + self.base_path} | fields
        return entry(self.kind, **{name: value for name, value in given.items() if value is not None})


GIT = {"deleteHookOnFinish": True, "webhookSecret": secret("hook")}
GITHUB = Service(
    "github",
    hook_apis.GithubApi,
    "githubBaseURL",
    "/",
    GIT | {"apiToken": secret("api"), "events": ["push"], "repositories": [{"owner": "acme", "names": ["shop"]}]},
    "/api/v3/repos/acme/shop/hooks",
    {
        "active": True,
        "events": ["push"],
        "config": {"url": URL, "content_type": "json", "insecure_ssl": "0", "secret": "hook-secret"},
    },
)
GITLAB = Service(
    "gitlab",
    hook_apis.GitlabApi,
    "gitlabBaseURL",
    "",
    {
        "accessToken": secret("api"),
        "secretToken": secret("hook"),
        "events": ["TagPushEvents"],
        "projects": ["acme/shop"],
        "deleteHookOnFinish": True,
    },
    "/api/v4/projects/acme%2Fshop/hooks",
    {"token": "hook-secret", "tag_push_events": True, "push_events": False, "enable_ssl_verification": True},
)
BITBUCKET = Service(
    "bitbucket",
    hook_apis.BitbucketApi,
    "bitbucketBaseURL",
    "/2.0",
    GIT | {"auth": {"oauthToken": secret("api")}, "events": ["repo:push"], "owner": "acme", "repositorySlug": "shop"},
    "/2.0/repositories/acme/shop/hooks",
    {"url": URL, "active": True, "events": ["repo:push"], "secret": "hook-secret"},
)
SERVER = Service(
    "bitbucketserver",
    hook_apis.BitbucketServerApi,
    "bitbucketserverBaseURL",
    "/rest",
    GIT
    | {
        "accessToken": secret("api"),
        "events": ["pr:opened"],
        "repositories": [{"projectKey": "ACME", "repositorySlug": "shop"}],
        "checkInterval": "1s",
    },
    "/rest/api/1.0/projects/ACME/repos/shop/webhooks",
    {"url": URL, "active": True, "events": ["pr:opened"], "configuration": {"secret": "hook-secret"}},
)
STRIPE = Service(
    "stripe",
    hook_apis.StripeApi,
    "stripeBaseURL",
    "",
    {"apiKey": secret("api"), "createWebhook": True, "eventFilter": ["charge.failed", "payout.paid"]},
    "/v1/webhook_endpoints",
    {"url": URL, "enabled_events": ["charge.failed", "payout.paid"]},
)
each_service = pytest.mark.parametrize(
    "service", [GITHUB, GITLAB, BITBUCKET, SERVER, STRIPE], ids=lambda service: service.kind
)


@pytest.fixture(autouse=True)
def quick_checks(monkeypatch):
    monkeypatch.setattr(hooks, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(hooks, "FIRST_RETRY_SECONDS", 0.02)


async def settled(api, listings=3):
    """Wait for the hooks to be looked at that many more times."""
    seen = api.count("GET")
    await eventually(lambda: api.count("GET") >= seen + listings)


@pytest.mark.parametrize(
    ("service", "disabled", "enabled"),
    [
        (GITLAB, {"alert_status": "disabled"}, {"alert_status": "executable"}),
        (GITLAB, {"alert_status": "temporarily_disabled"}, {"alert_status": "executable"}),
        (GITHUB, {"active": False}, {"active": True}),
        (BITBUCKET, {"active": False}, {"active": True}),
        (SERVER, {"active": False}, {"active": True}),
        (STRIPE, {"status": "disabled"}, {"status": "enabled"}),
    ],
)
async def test_a_hook_that_is_disabled_is_a_warning_until_it_is_enabled(service, disabled, enabled):
    async with service.fake() as api, Recorder(SECRETS).running(service.entry(api)) as bus:
        [hook] = await eventually(lambda: api.hooks[service.path])
        hook.update(disabled)
        assert service.path.split("/")[-1] in await eventually(lambda: bus.warning, timeout=10)
        assert "disabled" in bus.warning
        hook.update(enabled)
        await eventually(lambda: not bus.warning)


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "600", "Date": "Thu, 01 Jan 1970 00:00:00 GMT"}, 600),
        (429, {}, 60),
    ],
)
async def test_a_rate_limit_stops_every_request_until_it_is_reset(monkeypatch, status, headers, wait):
    waits, sleep = [], asyncio.sleep

    async def note_long_waits(seconds):
        waits.extend([seconds] * (seconds > 1))
        await sleep(seconds)

    monkeypatch.setattr(asyncio, "sleep", note_long_waits)
    async with GITHUB.fake() as api:
        api.failing["/repos/"], api.failure_headers = status, headers
        source = GITHUB.entry(api, repositories=[{"owner": "acme", "names": ["a", "b", "c"]}])
        async with Recorder(SECRETS).running(source) as bus:
            await eventually(lambda: bus.warning)
    assert (len(api.calls), waits) == (1, [pytest.approx(wait, abs=2)])


@each_service
async def test_racing_replicas_leave_one_hook_and_a_rollout_keeps_it(service):
    first, second = Recorder(SECRETS), Recorder(SECRETS)
    async with service.fake() as api:
        api.race = asyncio.Barrier(2)
        async with first.running(service.entry(api)), second.running(service.entry(api)):
            await eventually(lambda: api.calls.count(("POST", service.path)) == 2 and api.hooks[service.path])
            await eventually(lambda: len(api.hooks[service.path]) == 1)
            await settled(api)
        [hook] = api.hooks[service.path]
        assert hook.items() >= service.hook.items()
        api.calls.clear()
        async with first.running(service.entry(api)):
            await settled(api, 2)
        assert api.hooks[service.path] == [hook]
    assert [method for method, _ in api.calls if method != "GET"] == [api.update_method]
    assert (first.warning, second.warning) == ("", "")


@each_service
async def test_a_hook_on_a_later_page_is_updated_and_others_are_left(service):
    async with service.fake() as api:
        urls = ["https://a.example", "https://b.example", URL, "https://c.example", "https://d.example"]
        existing = [api.add(service.path, api.with_url(url)) for url in urls]
        others = json.dumps(existing[:2] + existing[3:])
        async with Recorder(SECRETS).running(service.entry(api)):
            await eventually(lambda: existing[2].items() >= service.hook.items())
    assert api.hooks[service.path] == existing
    assert json.dumps(existing[:2] + existing[3:]) == others


@each_service
async def test_a_failure_is_a_warning_and_is_tried_again_while_the_listener_works(service):
    bus = Recorder(SECRETS)
    async with service.fake() as api:
        api.failing["/"] = 403
        source = service.entry(api, webhookSecret=None)
        async with bus.running(source):
            assert "HTTP 403: the credentials lack a permission" in await eventually(lambda: bus.warning)
            reply = await send(source.listen_port, {"type": "charge.failed"}, {"X-Gitlab-Token": "hook-secret"})
            assert (reply.status, len(bus.events)) == (200, 1)
            api.failing.clear()
            await eventually(lambda: not bus.warning)
    assert (len(api.hooks[service.path]), bus.failures) == (1, [])


async def test_one_repositorys_trouble_does_not_hold_up_the_others():
    bus = Recorder(SECRETS)
    async with GITHUB.fake() as api:
        api.failing["/acme/shop/"] = 404
        async with bus.running(GITHUB.entry(api, organizations=["acme"])):
            assert "GET /repos/acme/shop/hooks got HTTP 404" in await eventually(lambda: bus.warning)
    assert len(api.hooks["/api/v3/orgs/acme/hooks"]) == 1


async def test_a_rotated_secret_reaches_the_hook_before_the_next_check(monkeypatch):
    monkeypatch.setattr(hooks, "CHECK_SECONDS", 3600)
    bus = Recorder(SECRETS)
    async with GITLAB.fake() as api:
        hook = api.add(GITLAB.path, {"url": URL, "token": ""})
        async with bus.running(GITLAB.entry(api)):
            await eventually(lambda: hook["token"] == "hook-secret")
            bus.secrets["s/hook"] = "rotated"
            await eventually(lambda: hook["token"] == "rotated")


async def test_a_removed_hook_comes_back():
    bus = Recorder(SECRETS)
    async with GITLAB.fake() as api, bus.running(GITLAB.entry(api, groups=["acme"])):
        await eventually(lambda: api.hooks["/api/v4/groups/acme/hooks"])
        api.hooks.clear()
        await eventually(lambda: api.hooks[GITLAB.path])


async def test_a_gitlab_hook_with_no_secret_token_gets_one_that_all_replicas_know():
    async with GITLAB.fake() as api:
        async with Recorder(SECRETS).running(GITLAB.entry(api, secretToken=None)):
            [hook] = await eventually(lambda: api.hooks[GITLAB.path])
        token, replica = hook["token"], GITLAB.entry(api, secretToken=None)
        async with Recorder(SECRETS).running(replica):
            replies = [await send(replica.listen_port, headers={"X-Gitlab-Token": given}) for given in (token, "")]
    assert [reply.status for reply in replies] == [200, 401]
    assert "api-token" not in token


async def test_each_repository_of_a_project_gets_a_hook():
    repositories = "/rest/api/1.0/projects/OPS/repos"
    async with SERVER.fake() as api:
        for slug in "abcde":
            api.add(repositories, {"slug": slug})
        async with Recorder(SECRETS).running(SERVER.entry(api, projects=["OPS"])):
            await eventually(lambda: all(api.hooks[f"{repositories}/{slug}/webhooks"] for slug in "abcde"))


async def test_a_github_app_signs_its_claim():
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    bus, app = (
        Recorder(SECRETS | {"s/pem": "not a key"}),
        {"appID": 11, "installationID": 22, "privateKey": secret("pem")},
    )
    async with GITHUB.fake() as api, bus.running(GITHUB.entry(api, apiToken=None, githubApp=app)):
        assert "githubApp.privateKey is not an RSA key" in await eventually(lambda: bus.warning)
        bus.secrets["s/pem"] = pem.decode()
        await eventually(lambda: api.hooks[GITHUB.path])
    header, claim, signature = (base64.urlsafe_b64decode(part + "==") for part in api.claims[0].split("."))
    key.public_key().verify(signature, api.claims[0].rpartition(".")[0].encode(), padding.PKCS1v15(), hashes.SHA256())
    claim = json.loads(claim)
    assert (json.loads(header)["alg"], claim["iss"]) == ("RS256", "11")
    assert claim["iat"] < time.time() < claim["exp"] <= claim["iat"] + 600


@pytest.mark.parametrize(
    ("base", "api_url"),
    [
        ("", "https://api.github.com"),
        ("https://api.acme.ghe.com/", "https://api.acme.ghe.com"),
        ("https://git.example.com/api/v3/", "https://git.example.com/api/v3"),
    ],
)
def test_where_githubs_api_is(base, api_url):
    assert entry("github", webhook={"port": 1, "endpoint": "/"}, githubBaseURL=base).api_url == api_url


@pytest.mark.parametrize(
    ("service", "fields", "fault"),
    [
        (GITHUB, {}, "deleteHookOnFinish: has no effect"),
        (GITHUB, {"events": []}, "events: name the events"),
        (GITHUB, {"repositories": []}, "give repositories or organizations"),
        (GITHUB, {"githubBaseURL": "git.example.com"}, "is not a base URL"),
        (GITHUB, {"webhook": {"port": 1, "endpoint": "/in", "url": "example.com"}}, "webhook.url: to register"),
        (GITHUB, {"webhook": {"port": 1, "endpoint": "/{any}", "url": URL}}, "webhook.endpoint: a registered hook"),
        (GITLAB, {"events": ["push"]}, "events[0]: 'push' is not one of"),
        (GITLAB, {}, "gitlabBaseURL: to register"),
        (BITBUCKET, {"auth": {}}, "exactly one of basic and oauthToken"),
        (SERVER, {"accessToken": None, "skipBranchRefsChangedOnOpenPR": True}, "accessToken: skipBranch"),
        (STRIPE, {"apiKey": None}, "apiKey: createWebhook needs"),
        (STRIPE, {}, "webhookSecret: anyone can forge"),
    ],
)
def test_faults(service, fields, fault):
    given = service.fields | {"webhook": {"port": 1, "endpoint": "/in", "url": URL}} | fields
    assert fault in faults_in({service.kind: {"a": given}})
