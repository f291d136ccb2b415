import re

from tests.support.servers import ROOT
from tocsin.runtime.process.metrics import METRICS


def test_the_manual_lists_every_metric_with_its_type_and_labels():
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \| (.*?) \|", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    listed = {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}
    assert listed == {name: (kind, set(labels) - {"namespace"}) for name, (kind, labels, _) in METRICS.items()}
