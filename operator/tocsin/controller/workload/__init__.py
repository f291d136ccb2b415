"""From an EventSource or Sensor to its pods."""
