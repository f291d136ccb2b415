"""Small valid resources, and the rules that every status must keep."""


def resource(kind, name, spec):
    return {"apiVersion": "tocsin.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def managed_bus(name="default", **settings):
    defaults = {"version": "latest", "persistence": {"volumeSize": "1Gi"}}
    return resource("EventBus", name, {"jetstream": defaults | settings})


def external_bus(name="default", **settings):
    return resource("EventBus", name, {"jetstreamExotic": {"url": "nats://nats.example:4222"} | settings})


def webhook_source(name="hooks", events=("a", "b"), **spec):
    hooks = {event: {"port": "12000", "endpoint": f"/{event}"} for event in events}
    return resource("EventSource", name, {"webhook": hooks, "service": {"ports": [{"port": 12000}]}} | spec)


def dependency(event, source="hooks", **more):
    return {"name": event, "eventSourceName": source, "eventName": event, **more}


def sensor(name="ci", **spec):
    defaults = {"dependencies": [dependency("a")], "triggers": [{"template": {"name": "say", "log": {}}}]}
    return resource("Sensor", name, defaults | spec)


def sensor_pool(name="default", **spec):
    return resource("SensorPool", name, spec)


def labelled(document, **labels):
    return document | {"metadata": document["metadata"] | {"labels": labels}}


def calling(url, secret=None):
    """A Sensor's triggers: one HTTP call, with a header from the key `token` of that Secret."""
    headers = [{"name": "Token", "valueFrom": {"secretKeyRef": {"name": secret, "key": "token"}}}] if secret else []
    return [{"template": {"name": "call", "http": {"url": url, "secureHeaders": headers}}}]


def conditions_of(document):
    """By type, after checking what kstatus, Flux and Argo CD rely on."""
    status = document.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
    if conditions:
        ready, busy = (
            conditions["Ready"],
            [conditions[name] for name in ("Reconciling", "Stalled") if name in conditions],
        )
        assert len(busy) == (0 if ready["status"] == "True" or ready["reason"] == "Suspended" else 1)
        assert all((each["status"], each["reason"]) == ("True", ready["reason"]) for each in busy)
        assert {each["observedGeneration"] for each in conditions.values()} == {status["observedGeneration"]}
        assert all(each["reason"] and each["lastTransitionTime"] for each in conditions.values())
    return conditions


def ready_condition(document):
    """Empty until the operator has seen this generation."""
    seen = document.get("status", {}).get("observedGeneration") == document["metadata"]["generation"]
    return conditions_of(document)["Ready"] if seen else {}
