"""Giving the engine runs of events at once, which costs a fraction of giving it each by itself."""
