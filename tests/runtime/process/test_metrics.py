import re

import pytest
from prometheus_client import ProcessCollector
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import ROOT
from tocsin.runtime.process.exposition import Exposition, process_figures
from tocsin.runtime.process.metrics import METRICS
from tocsin.runtime.telemetry.counters import Timings


def test_the_manual_lists_every_metric_with_its_type_and_labels():
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \| (.*?) \|", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    listed = {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}
    assert listed == {name: (kind, set(labels) - {"namespace"}) for name, (kind, labels, _) in METRICS.items()}


def test_prometheus_reads_back_what_was_added_in_any_order():
    page, timings = Exposition(), Timings()
    timings.observe(0.5)
    timings.observe(9999)
    names = ['a "b" \\n\n{é},', *map(str, range(2000))]
    for name in names:
        for kind, value in (("counter", 2**40), ("gauge", True), ("summary", timings), ("histogram", timings)):
            page.add(f"{kind}_total" if kind == "counter" else kind, (kind, ("name",), "Its meaning."), (name,), value)
    families = list(text_string_to_metric_families(b"".join(page.pieces()).decode()))
    assert [family.type for family in families] == ["counter", "gauge", "summary", "histogram"]
    assert [sample.labels["name"] for sample in families[0].samples] == names
    found = {(each.name, each.labels.get("le")): each.value for family in families for each in family.samples}
    assert (
        found.items()
        >= {
            ("counter_total", None): 2**40,
            ("gauge", None): 1,
            ("summary_count", None): 2,
            ("summary_sum", None): 9_999_500,
            ("histogram_bucket", "0.25"): 0,
            ("histogram_bucket", "0.5"): 1,
            ("histogram_bucket", "1"): 1,
            ("histogram_bucket", "+Inf"): 2,
            ("histogram_sum", None): 9999.5,
        }.items()
    )


def test_the_process_figures_are_those_of_prometheus_client():
    theirs = {each.name: each.value for family in ProcessCollector(registry=None).collect() for each in family.samples}
    ours = {name: value for name, _, _, value in process_figures()}
    assert ours == pytest.approx(theirs, rel=0.05, abs=2)
    assert ours.get("process_start_time_seconds") == theirs.get("process_start_time_seconds")
