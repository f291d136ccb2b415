"""The `argoWorkflow` trigger."""
