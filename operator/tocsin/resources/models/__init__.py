"""The fields of each resource."""
