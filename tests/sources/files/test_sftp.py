import asyncssh
import pytest

from tests.support.brokers import failure_of
from tests.support.cloud.servers import OpenSsh
from tests.support.sources import Recorder, entry, faults_in, secret
from tests.support.waiting import eventually

LOGIN = {"address": secret("address"), "username": secret("username")}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with OpenSsh(tmp_path_factory.mktemp("sshd")) as started:
        yield started


def watching(folder, event_type="CREATE", **fields):
    config = {"directory": f"{folder}/", "pathRegexp": r"\.csv$"}
    given = LOGIN | {"sshKeySecret": secret("key"), "hostKey": secret("host"), "pollIntervalDuration": "20ms"} | fields
    return entry("sftp", eventType=event_type, watchPathConfig=config, **given)


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize(
    ("event_type", "op", "names"),
    [("CREATE", 1, ["changed", "né w"]), ("WRITE", 2, ["changed"]), ("REMOVE", 4, ["gone"])],
)
async def test_changes_while_it_runs_or_is_stopped(server, tmp_path, stopped, event_type, op, names):
    def change():
        (tmp_path / "other.txt").touch()
        (tmp_path / "folder.csv").mkdir()
        with (tmp_path / "changed.csv").open("a") as opened:
            opened.write("more")
        (tmp_path / "né w.csv").touch()
        (tmp_path / "gone.csv").unlink()

    for name in ("changed", "gone", "untouched"):
        (tmp_path / f"{name}.csv").touch()
    bus, source = Recorder(server.secrets), watching(tmp_path, event_type)
    async with bus.running(source):
        if not stopped:
            change()
            await bus.received(len(names))
    if stopped:
        change()
    async with bus.running(source):
        await bus.received(len(names))
    assert bus.data == [{"name": f"{name}.csv", "op": op, "metadata": None} for name in names]
    assert bus.failures == []


async def test_a_change_waits_for_the_bus_and_outlasts_a_stop(server, tmp_path):
    bus, source = Recorder(server.secrets), watching(tmp_path)
    async with bus.running(source):
        bus.bus_down = True
        (tmp_path / "a.csv").touch()
        await eventually(lambda: bus.refused > 1)
    bus.bus_down = False
    async with bus.running(source):
        assert len(bus.events) == 1


async def test_what_goes_wrong_is_named_without_the_address(server, tmp_path):
    for source, secrets, cause in [
        (watching(tmp_path, hostKey=secret("other-host")), {}, "its host key is not the one in hostKey"),
        (watching(tmp_path, hostKey=secret("username")), {}, "hostKey holds no public key"),
        (watching(tmp_path), {"s/username": "nobody-here"}, "the user name, password or key was refused"),
        (watching(tmp_path), {"s/key": "text"}, "sshKeySecret holds no private key"),
        (watching(tmp_path / "missing"), {}, "the directory does not exist"),
    ]:
        assert (await failure_of(source, server.secrets | secrets)).startswith(f"the SFTP server: {cause}")


async def test_a_password_and_a_connection_that_is_cut(tmp_path):
    """Against asyncssh's own server, since OpenSSH checks passwords only against the system's."""
    connections = []

    class Server(asyncssh.SSHServer):
        def connection_made(self, connection):
            connections.append(connection)

        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == ("u", "p")

    options = {"server_factory": Server, "server_host_keys": [asyncssh.generate_private_key("ssh-ed25519")]}
    async with asyncssh.listen("127.0.0.1", 0, sftp_factory=True, config=None, gss_host=None, **options) as listener:
        secrets = {"s/address": f"127.0.0.1:{listener.get_port()}", "s/username": "u", "s/password": "p"}
        source = watching(tmp_path, sshKeySecret=None, hostKey=None, password=secret("password"))
        async with Recorder(secrets).running(source) as bus:
            connections[0].abort()
            (tmp_path / "a.csv").touch()
            await bus.received(1)
    (failure,) = bus.failures
    # Which of the two depends on whether a request was on its way at the cut.
    assert str(failure).removeprefix("the SFTP server: ") in ("the connection was closed", "connection reset by peer")


def test_faults():
    faults = faults_in(
        {"sftp": {"a": LOGIN | {"eventType": "create", "watchPathConfig": {"directory": "/", "path": "a"}}}}
    )
    assert "give password or sshKeySecret" in faults
    assert "hostKey: without it the server is not verified" in faults
