"""From a SensorPool, and the Sensors that it selects, to their shared pods."""
