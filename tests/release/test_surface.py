"""Every field, flag, route, metric, chart value and output field of a release is still offered."""

import sys

import pytest

from tests.release import surface
from tests.release.scenario import RELEASES, running, unpack
from tests.support.servers import ROOT

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def withdrawn(release, offered):
    released = {part: (release / "surface" / f"{part}.txt").read_text().splitlines() for part in offered}
    assert all(released.values())
    return sorted(line for part, lines in released.items() for line in set(lines) - set(offered[part]))


def test_fields_flags_and_chart_values_remain(release):
    assert withdrawn(release, surface.declared(ROOT, sys.executable)) == []


def test_routes_metrics_and_output_fields_remain(release, tmp_path):
    unpack(release, "embedded", tmp_path)
    with running(release, "embedded", tmp_path) as scenario:
        assert withdrawn(release, surface.observed(scenario)) == []
