import re

from tests.support.servers import ROOT
from tocsin.controller.status.conditions import Reason
from tocsin.runtime.telemetry.problems import Reason as PodReason


def test_the_troubleshooting_tables_have_every_reason_and_no_other():
    section = (ROOT / "docs/operations.md").read_text().split("\n## Troubleshooting\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| .+ \| .+ \|$", section, re.MULTILINE)
    assert sorted(rows) == sorted([*Reason, *PodReason])
