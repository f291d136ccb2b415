"""The pure engine: events and the time in, firings and state changes out."""
