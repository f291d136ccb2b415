"""The places that a trigger's Kubernetes object can be fetched from."""
