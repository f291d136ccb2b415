"""What the expression languages share."""
