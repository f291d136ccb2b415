"""What keeps the operator running: its election, its watches and its work queue."""
