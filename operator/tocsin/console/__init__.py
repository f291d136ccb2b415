"""The inspection API and its web page."""
