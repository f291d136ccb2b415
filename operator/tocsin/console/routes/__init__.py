"""What the console's API answers: a file for each topic."""
