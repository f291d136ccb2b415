"""The source that watches Kubernetes objects."""
