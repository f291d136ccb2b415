"""Sensors on a virtual clock, with no bus and no actions: what `tocsin replay` and `tocsin test` run."""
