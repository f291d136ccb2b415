"""EventBus, EventSource and Sensor: models, manifests, validation and schemas."""
