"""The tutorial's last part, as it stands in the page, in the namespace that already has an operator."""

import os
import sys
from pathlib import Path

import pytest

from tests.e2e.live import PATIENCE
from tests.support.resources import managed_bus
from tests.support.servers import program
from tests.support.tutorial import CLUSTER, LOCAL, Reader

pytestmark = pytest.mark.timeout(1500)


@pytest.mark.usefixtures("peer")
def test_the_tutorials_files_work_in_a_cluster(space, tmp_path):
    # An earlier test deletes the bus.
    space.apply(managed_bus())
    space.wait_ready("eventbus/default")
    folders = [Path(sys.executable).parent, Path(program("kubectl")).parent, os.environ["PATH"]]
    env = os.environ | {
        "PATH": os.pathsep.join(map(str, folders)),
        "NO_PROXY": f"{os.environ.get('NO_PROXY', '')},localhost",
    }
    env["KUBECONFIG"] = os.pathsep.join(map(os.path.abspath, env["KUBECONFIG"].split(os.pathsep)))
    with Reader(tmp_path, env, {"-n tutorial": f"-n {space.name}"}, PATIENCE) as reader:
        reader.callback(
            space.kubectl, "delete", "--ignore-not-found", "sensors.tocsin.dev/disks", "eventsources.tocsin.dev/hosts"
        )
        reader.save_files(LOCAL)
        reader.follow(CLUSTER)
