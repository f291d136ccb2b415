"""What a process says about itself: logs, metrics, problems and losses."""
