"""Sending Kubernetes objects."""
