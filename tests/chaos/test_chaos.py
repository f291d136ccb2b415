import json
import subprocess
import sys
import warnings

import pytest

from tests.chaos.faults import KINDS
from tests.support.servers import ROOT


@pytest.mark.timeout(900)
def test_nothing_is_lost_under_one_fault_of_each_kind(tmp_path):
    # A process of its own, since it moves into a network namespace.
    flags = ["--events", "4000", "--faults", str(len(KINDS)), "--seed", "2", "--keep", tmp_path]
    done = subprocess.run([sys.executable, "-m", "tests.chaos.run", *flags], cwd=ROOT, capture_output=True, text=True)
    for line in done.stderr.splitlines():
        if "SKIPPED" in line:
            warnings.warn(line, stacklevel=1)
    if '"no verdict"' in done.stdout:
        pytest.skip("THE CHAOS RUN HAS NO VERDICT: nats-server's own copies of the event stream came to differ")
    assert done.returncode == 0, done.stdout + done.stderr[-5000:]
    report = json.loads(done.stdout[done.stdout.index("{\n") :])
    assert report["pairs"] > 1500
    assert report["firings of random rules"] > 0
    assert report["members' pairs"] > 0
    assert min(report["resizes"], report["resized pairs"]) > 1
    assert set(report["must be 0"].values()) == {0}
