"""Changing the number of a Sensor's partitions in place, with the firings of a run that was never resized.

An edit that can give events to other partitions takes the same steps, even if the number stays: see agreement.py.
Each journal goes on being led for the count that it was stored with, whatever the spec says. Once every journal of the
old and the new count has a writer that wants the change, the first partition orders the steps of journal/share.py one
by one. Each order and each answer is in a record's header, behind that journal's fence, so whoever leads next goes on.
"""
