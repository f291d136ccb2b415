"""Tocsin turns events into actions. Every module here is internal: the public surface is the CLI and the resources."""

__version__ = "0.1.0"
