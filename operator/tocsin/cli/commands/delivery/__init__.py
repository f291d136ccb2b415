"""The commands that deal with a Sensor's firings."""
