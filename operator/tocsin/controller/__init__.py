"""The operator: resources in, Kubernetes objects and status out."""
