"""What the console port and its callers agree on. It is internal, and may change in any release.

Every answer under /api/ is JSON Lines, with a line or more for each Sensor, partition or EventSource, so the answers of
several pods are merged by putting one after the other. Besides its own lines, any answer may hold:

    {"notice": TEXT}    something the user should know
    {"problem": TEXT}   the request failed; nothing follows. With "stopping": true, the process is ending
    (an empty line)     a sign of life
"""

from tocsin.core.event import Json

Line = dict[str, Json]

CONTENT_TYPE = "application/x-ndjson"
# No form can send it, and no script of another origin may.
COMMAND_HEADER = "Tocsin-Command"
# Every partition sees each unsharded event, and holds the unkeyed state. When several pods are asked,
# all but the first are given this parameter, so that none of that is told twice.
KEYED_ONLY = "keyedOnly"
# These concern the bus, which is the same for every pod, so only one is asked.
ASKED_ONCE = ("events", "stretch", "emit", "publish", "backup")
# With `numbered`, each event has its sequence on the bus under this name, and `after` reads on from one.
BUS_SEQ = "$seq"
LARGEST_EVENT = 1 << 20
# Of a source or an event.
LONGEST_NAME = 253

# The GET routes that a viewer may ask. Any other request counts as acting, and so does one that copies state in bulk.
LOOKING = frozenset({
    "overview", "roster", "state", "keys", "graph", "reasons", "drops", "notes", "why", "event", "events",
    "firings", "failed", "failed-groups", "pending", "log", "stretch",
})  # fmt: skip
# A viewer shows the namespace's key in this header. Kubernetes' proxy would remove Authorization.
VIEWER_HEADER = "Tocsin-Viewer-Key"
# In each namespace. It holds the `key`, and the API path of the operator's `gate`.
VIEWER_SECRET = "tocsin-viewer"
# The variable that names the file in which a pod finds the key.
VIEWER_KEY_FILE = "TOCSIN_VIEWER_KEY_FILE"
ONLY_LOOKING = "your Role lets you look, but not act: this needs the right to create pods/portforward in the namespace"


def is_looking(method: str, route: str) -> bool:
    return method == "GET" and route in LOOKING


def is_refused(console: str, method: str, route: str) -> bool:
    """A console with a path after its HOST:PORT is reached through the gate, which would refuse less clearly."""
    return "/" in console and not is_looking(method, route)
