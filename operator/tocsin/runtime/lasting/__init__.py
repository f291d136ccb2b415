"""State that outlasts its resource or its bus: taking it over, backing it up and restoring it."""
