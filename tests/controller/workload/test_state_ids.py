"""Of the resources that claim one state.id, one runs."""

from tests.support.resources import conditions_of, external_bus, sensor, webhook_source


def test_the_holder_keeps_an_id_until_it_is_deleted_even_against_an_older_claimant(cluster, space):
    with cluster.operator():
        space.create(
            external_bus(), webhook_source(state={"id": "x"}), sensor("older"), sensor("holder", state={"id": "x"})
        )
        space.wait_for("Sensor", "holder", lambda found: found.get("status", {}).get("stateId") == "x")
        space.create(sensor("newer", state={"id": "x"}))
        found = space.wait_for_reason("Sensor", "newer", "StateClaimed", "Sensor holder has state.id x")
        assert "Stalled" in conditions_of(found)
        assert "newer-sensor" not in space.names("Deployment")
        space.edit("Sensor", "older", state={"id": "x"})
        space.wait_for_reason("Sensor", "older", "StateClaimed", "Sensor holder has")
        space.create(sensor("newest", state={"id": "x"}))
        space.wait_for_reason("Sensor", "newest", "StateClaimed", "Sensor holder has")

        space.delete("Sensor", "older")
        space.delete("Sensor", "holder")
        space.wait_for("Sensor", "newer", lambda found: found["status"].get("stateId") == "x")
        assert "newer-sensor" in space.names("Deployment")
        assert space.get("EventSource", "hooks")["status"]["stateId"] == "x"
