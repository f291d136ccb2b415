"""The services that send their events over HTTP, and asking them to."""
