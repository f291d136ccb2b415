"""Rules and conditions."""
