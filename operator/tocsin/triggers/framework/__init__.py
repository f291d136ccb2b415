"""What every trigger shares."""
