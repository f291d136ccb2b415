"""`a && b`, whose right firings can be worked out from the stream alone."""

import json

BOTH_IDS = [{"src": {"dependencyName": name, "contextKey": "id"}, "dest": name} for name in "ab"]
RETRY = {"steps": 50, "duration": "200ms"}


def pair_trigger(url, name, **delivery):
    return {"template": {"name": name, "http": {"url": f"{url}/{name}", "payload": BOTH_IDS}}, **delivery}


def true_pairs(messages, source):
    """With none of Tocsin's logic. Also returns the IDs of the source's events."""
    seen, held, pairs = set(), {}, set()
    for event in (json.loads(message.data) for message in messages if f".{source}." in message.subject):
        if event["id"] not in seen:
            seen.add(event["id"])
            held[event["subject"]] = event["id"]
            if len(held) == 2:
                pairs.add((held.pop("a"), held.pop("b")))
    return pairs, seen
