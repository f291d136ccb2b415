"""The fields of a Sensor that decide which firings happen, and their checks."""
