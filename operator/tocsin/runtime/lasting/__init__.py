"""State that outlasts its resource: finding it, taking it over, and following renames."""
