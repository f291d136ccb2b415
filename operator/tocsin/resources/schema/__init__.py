"""The models as CRDs and as JSON Schema."""
