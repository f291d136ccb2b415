import pytest

from tests.support.resources import dependency, sensor
from tests.support.waiting import eventually
from tocsin.controller.checks import Checks
from tocsin.controller.names import Key

SLOW, QUICK = Key("Sensor", "n", "slow"), Key("Sensor", "n", "quick")


def stored(document, uid="u", generation=1):
    return document | {"metadata": document["metadata"] | {"uid": uid, "generation": generation}}


async def test_a_slow_spec_holds_up_neither_the_loop_nor_the_next_resource_for_long():
    # jq works these out as it compiles.
    heavy = [dependency(f"a{n}", transform={"jq": f'.pad{n} = ("x" * 600000000)'}) for n in range(60)]
    slow, quick, finished = stored(sensor(dependencies=heavy)), stored(sensor()), []
    checks = Checks(finished.append, limit=1, patience=0)
    assert await checks.result(SLOW, slow) is None
    assert await checks.result(QUICK, quick) is None
    await eventually(lambda: finished == [SLOW, QUICK])
    assert (await checks.result(QUICK, quick)).resource
    assert "took over 1 s to compile" in (await checks.result(SLOW, slow)).faults[0].message


@pytest.mark.parametrize("change", [{"uid": "another"}, {"generation": 2}])
async def test_a_result_lasts_as_long_as_the_uid_and_generation(change):
    checks = Checks(lambda _: None, patience=60)
    first = await checks.result(QUICK, stored(sensor()))
    assert await checks.result(QUICK, stored(sensor())) is first
    assert (await checks.result(QUICK, stored(sensor(replicas=2), **change))).resource.spec.replicas == 2


async def test_running_out_of_time_is_not_held_against_a_spec_for_ever(monkeypatch):
    monkeypatch.setattr("tocsin.controller.checks._RETRY_SECONDS", 0)
    checks, keyed = Checks(lambda _: None, limit=-1, patience=60), sensor(dependencies=[dependency("a", key="data.id")])
    first = await checks.result(SLOW, stored(keyed))
    assert first.resource is None
    assert await checks.result(SLOW, stored(keyed)) is not first
