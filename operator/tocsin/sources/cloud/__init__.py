"""The sources that read from the queues, streams and buckets of cloud providers."""
