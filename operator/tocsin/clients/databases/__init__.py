"""What the sql source and the database triggers share."""
