"""Each key's clock, and the order in which events and timers are applied."""
