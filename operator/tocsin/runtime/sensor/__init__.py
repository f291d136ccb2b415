"""Running a Sensor."""
