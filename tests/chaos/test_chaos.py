import pytest

from tests.chaos.faults import KINDS
from tests.chaos.run import Chaos


@pytest.mark.timeout(600)
async def test_nothing_is_lost_under_one_fault_of_each_kind(tmp_path):
    report = await Chaos(tmp_path, events=4000, faults=len(KINDS), seed=2).run()
    print(report)
    assert report["pairs"] > 1500
    assert report["firings of random rules"] > 0
    assert report["must be 0"] == dict.fromkeys(report["must be 0"], 0)
