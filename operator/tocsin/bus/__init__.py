"""One narrow interface over JetStream and the embedded bus."""
