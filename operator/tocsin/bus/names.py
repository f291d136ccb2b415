"""The names of subjects and streams. They are part of the stored format."""

import hashlib
import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from tocsin.core.event import SHARDS, Event, key_hash
from tocsin.core.identity import Identity

_UNSAFE = re.compile(r"[.*>~\s\x00-\x1f\x7f]")
# No escaped name holds this, since an escape goes on in hex.
_SHARD = "~s"
_LONGEST_ID = 200
_PLAIN_ID = re.compile(rf"[!-~]{{1,{_LONGEST_ID}}}")
_PLAIN_BYTES = bytes(range(ord("!"), ord("~") + 1))
_STORED = re.compile(r"tocsin_(?:journal|failed|spool|reader)_[^_]+_(?P<namespace>[^_]+)_[^_]+_(?P<uid>[^_]+)_\d+")
_KINDS = {"sensor": "Sensor", "eventsource": "EventSource"}
_JOURNAL = re.compile(rf"tocsin_journal_({'|'.join(_KINDS)})_([^_]+)_([^_]+)_([^_]+)_(\d+)")


def token(name: str) -> str:
    return _UNSAFE.sub(lambda found: f"~{ord(found[0]):02x}", name)


@lru_cache(maxsize=1024)
def _plain_subject(stream: str, source: str, event_name: str) -> str:
    return f"{stream}.{token(source)}.{token(event_name)}"


def event_subject(stream: str, source: str, event_name: str, partition_key: str = "") -> str:
    plain = _plain_subject(stream, source, event_name)
    return shard_subject(plain, key_hash(partition_key) % SHARDS) if partition_key else plain


def event_subjects(stream: str, events: Sequence[Event]) -> list[str]:
    return [
        event_subject(stream, each.source, each.subject, each.partition_key)
        if each.partition_key
        else _plain_subject(stream, each.source, each.subject)
        for each in events
    ]


def shard_subject(plain: str, shard: int) -> str:
    return f"{plain}{_SHARD}{shard}"


def split_shard(subject: str) -> tuple[str, int | None]:
    plain, mark, shard = subject.rpartition(_SHARD)
    return (plain, int(shard)) if mark and shard.isdecimal() else (subject, None)


def narrowest_wildcard(subjects: Collection[str]) -> str:
    columns = zip(*(subject.split(".") for subject in subjects), strict=True)
    return ".".join(column[0] if len(set(column)) == 1 else "*" for column in columns)


def message_id(event: Event) -> str:
    """A sender's ID can hold anything, and a header cannot."""
    text = f"{event.source}/{event.subject}/{event.unique_id}"
    return text if _PLAIN_ID.fullmatch(text) else hashlib.sha256(text.encode()).hexdigest()


def message_ids(events: Sequence[Event]) -> list[str]:
    texts = [f"{each.source}/{each.subject}/{each.id}" for each in events if not each.sender]
    joined = "".join(texts)
    is_plain = joined.isascii() and not joined.encode().translate(None, _PLAIN_BYTES)
    if is_plain and len(texts) == len(events) and max(map(len, texts), default=0) <= _LONGEST_ID:
        return texts
    return list(map(message_id, events))


def stored_name(purpose: str, owner: Identity) -> str:
    """The one mapping from a resource to what it stores. A stream's name is a folder's too, so a long one is cut."""
    home = owner.home
    name = token(home.name)
    if len(name) > 63:
        name = name[:50] + hashlib.sha256(name.encode()).hexdigest()[:13]
    return f"tocsin_{purpose}_{owner.kind.lower()}_{owner.namespace}_{name}_{home.uid}_{owner.partition}"


def uid_of(name: str, namespace: str = "") -> str | None:
    found = _STORED.fullmatch(name)
    return found["uid"] if found and namespace in ("", found["namespace"]) else None


def journal_owner(name: str) -> Identity | None:
    """The resource that began the journal of this name."""
    if not (found := _JOURNAL.fullmatch(name)):
        return None
    kind, namespace, owner, uid, partition = found.groups()
    return Identity(_KINDS[kind], owner.replace("~2e", "."), namespace, uid, partition=int(partition))
