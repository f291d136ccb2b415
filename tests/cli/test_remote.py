import pytest

from tests.support.commands import tocsin
from tests.support.ports import free_port


@pytest.mark.parametrize("command", ["failed drop --all", "emit src/a --data {}", "state", "console --no-browser"])
def test_a_command_meant_for_a_cluster_never_goes_to_tocsin_run(command):
    done = tocsin(*command.split(), "--context", "prod", "--console", f"127.0.0.1:{free_port()}")
    assert done.status == 2
    assert "-n NAMESPACE" in done.err
