"""An attempt's error as a status may tell it. The error can quote an event, so none of its text is passed on."""

import re

_STATUS = re.compile(r"\banswered (?:HTTP )?([1-5]\d\d)\b")
# The first that matches counts.
_KINDS = (
    ("timed out|no answer in time", "no answer in time"),
    ("connection refused|took the connection", "the connection was refused"),
    ("does not resolve", "the host name does not resolve"),
    ("certificate|TLS failed", "TLS failed"),
    ("connection (was closed|reset)|broken pipe|unreachable|no route to", "the connection failed"),
    ("the (Secret|ConfigMap) ", "a Secret or ConfigMap cannot be used"),
    ("is its CRD installed", "the cluster does not have the object's kind"),
    ("no Kubernetes cluster", "there is no Kubernetes cluster to talk to"),
    ("limits\\.hops", "a chain of Sensors passed limits.hops"),
    ("trigger was removed", "the trigger was removed"),
    ("interrupted", "a restart interrupted it"),
    ("parameter|payload|dataKey|template", "the action could not be built from the events"),
)


def kind_of_error(error: str) -> str:
    if status := _STATUS.search(error):
        return f"{'Kubernetes' if error.startswith('Kubernetes ') else 'the receiver'} answered {status[1]}"
    return next((kind for pattern, kind in _KINDS if re.search(pattern, error)), "the action failed")
