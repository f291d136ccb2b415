"""What the routes that list firings share: which ones are meant, and where a page starts.

Each line has a `cursor`. To get the next page, give `after` the last cursor of each partition, joined by commas.
"""

from tocsin.console.asking import Ask, Refused
from tocsin.core.identity import Identity
from tocsin.runtime.delivery.selection import Selection

NO_LIMIT = 2**62


def selection_of(ask: Ask) -> Selection:
    ids = frozenset(filter(None, ask.text("id").split(",")))
    return Selection(ids, ask.text("trigger"), ask.text("key"), ask.text("error"))


def cursor_of(owner: Identity, *place: int) -> str:
    return f"{owner.namespace}/{owner.name}/{owner.partition}@{'.'.join(map(str, place))}"


def place_after(ask: Ask, owner: Identity, length: int) -> tuple[int, ...] | None:
    prefix = cursor_of(owner)
    for cursor in reversed(ask.text("after").split(",")):
        if cursor.startswith(prefix):
            place = cursor.removeprefix(prefix).split(".")
            if len(place) != length or not all(each.isascii() and each.isdigit() and len(each) < 20 for each in place):
                raise Refused(400, "after must be a cursor from this route")
            return tuple(map(int, place))
    return None
