"""What the operator serves to the API server: viewers' requests, and the validating webhook."""
