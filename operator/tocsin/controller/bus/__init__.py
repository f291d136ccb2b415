"""From an EventBus to a running NATS cluster."""
