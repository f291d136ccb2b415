import pytest

from tests.support.resources import labelled, sensor, sensor_pool
from tocsin.controller.names import Key, Owner
from tocsin.controller.pool.placement import Group, place
from tocsin.controller.pool.seats import CONFIG_MAP_BYTES, CONFIG_MAPS, Seat, pack

POOL, GROUP = Owner(Key("SensorPool", "shop", "default"), "u"), Group("default", "")


def pool(name="default", day=1, **spec):
    metadata = {"name": name, "namespace": "shop", "uid": name, "creationTimestamp": f"2026-01-0{day}T00:00:00Z"}
    return sensor_pool(**spec) | {"metadata": metadata}


@pytest.mark.parametrize(
    ("operator", "values", "selected"),
    [
        ("In", ["a"], True),
        ("In", ["b"], False),
        ("NotIn", ["a"], False),
        ("Exists", [], True),
        ("DoesNotExist", [], False),
    ],
)
def test_a_selector_works_as_in_kubernetes(operator, values, selected):
    selector = {"matchExpressions": [{"key": "team", "operator": operator, "values": values}]}
    assert bool(place(labelled(sensor(), team="a"), [pool(selector=selector)])) == selected


def test_the_older_pool_wins():
    placement = place(sensor(), [pool("a", day=2), pool("b", day=1)])
    assert (placement.pool.key.name, "oldest of the 2" in placement.message) == ("b", True)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"partitions": 2}, "partitions"),
        ({"template": {"nodeSelector": {"disk": "ssd"}}}, "template.nodeSelector"),
        ({"template": {"container": {"env": [{"name": "A"}], "resources": {}}}}, "template.container.env"),
    ],
)
def test_some_settings_need_pods_of_their_own(spec, cause):
    placement = place(sensor(**spec), [pool()])
    assert placement.pool is None
    assert placement.message.endswith(f"because it sets {cause}")


def test_members_are_grouped_by_bus_and_account():
    pools = [pool(template={"serviceAccountName": "shared"})]
    template = {"serviceAccountName": "own", "container": {"resources": {"limits": {"cpu": 1}}}}
    assert place(sensor(template=template), pools).group == ("default", "own")
    assert place(sensor(eventBusName="other"), pools).group == ("other", "shared")


def seat(name, size):
    return Seat(POOL, GROUP, Owner(Key("Sensor", "shop", name), name), 1, "x" * size, frozenset())


def homes(config_maps):
    return {file: each["metadata"]["name"] for each in config_maps for file in each["data"]}


def test_specs_spill_into_further_config_maps_and_a_newcomer_displaces_nobody():
    seats = [seat(f"s{n}", CONFIG_MAP_BYTES // 3) for n in range(2 * CONFIG_MAPS)]
    before, left_out = pack(POOL, GROUP, "{}", seats, [])
    assert (len(before), left_out) == (CONFIG_MAPS, [])

    large = seat("a-large", CONFIG_MAP_BYTES // 2)
    after, left_out = pack(POOL, GROUP, "{}", [seat("a-small", 10), large, *seats], before)
    assert left_out == [large]
    assert homes(after).items() > homes(before).items()
