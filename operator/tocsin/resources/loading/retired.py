"""Fields that Argo Events once read, and now drops without a word."""

import re

from tocsin.core.spec import FieldPath, format_path

# By the end of their path.
_RETIRED = re.compile(
    r"^spec\.((type|subscription|template\.container\.(name|image))"
    r"|.*\.(k8s|argoWorkflow)\.(group|version|resource)"
    r"|dependencies\[\d+\]\.(gatewayName|filters\.name)"
    r"|.*\.source\.git\.sshKeyPath"
    r"|(.*\.)?namespace)$"
)
NEW_NAMES = {"serverURL": "url", "replica": "replicas"}


def is_retired(path: FieldPath) -> bool:
    """For a field that no model knows: whether nothing has taken its place."""
    return bool(_RETIRED.match(format_path(path)))
