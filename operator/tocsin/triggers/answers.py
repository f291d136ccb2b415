"""What each trigger type's receiver answers with, for the checks and for scripted replies."""

# The fields of `result` in a result event. For any other type it is null.
RESULT_FIELDS: dict[str, tuple[str, ...]] = {
    "http": ("status", "headers", "body"),
    "slack": ("channel", "ts"),
    **dict.fromkeys(("k8s", "argoWorkflow"), ("object",)),
    **dict.fromkeys(("sql", "cassandra"), ("rows", "rowCount")),
    **dict.fromkeys(("awsLambda", "openWhisk", "custom"), ("body",)),
}
# The types whose refusals have a status: HTTP's or, for email, SMTP's.
WITH_STATUS = ("argoWorkflow", "awsLambda", "email", "http", "k8s", "openWhisk", "slack")
