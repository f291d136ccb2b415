"""Kafka, for the source and the trigger."""
