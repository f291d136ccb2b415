"""What a Sensor keeps on the bus because it may outgrow memory: its firing log, and suspended triggers' firings."""
