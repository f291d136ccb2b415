"""Which events a Sensor takes: dedupe, transform, filters, and then a key and a time."""
