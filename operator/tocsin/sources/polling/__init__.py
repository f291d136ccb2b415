"""Sources that ask: an API, a table or a Prometheus query."""
