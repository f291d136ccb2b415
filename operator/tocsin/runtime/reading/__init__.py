"""Reading events from the bus, for one Sensor or for all those of a process."""
