"""In a dependency's source and event names, `*` matches any run of characters."""

from tocsin.core.event import SENSOR_MADE, Event

# An EventSource's or Sensor's name, and an event's.
Subject = tuple[str, str]


def has_wildcard(subject: Subject) -> bool:
    return "*" in subject[0] or "*" in subject[1]


def name_matches(pattern: str, name: str) -> bool:
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    at, end = len(first), len(name) - len(last)
    if at > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        if (found := name.find(part, at, end)) < 0:
            return False
        at = found + len(part)
    return True


def subject_matches(pattern: Subject, subject: Subject) -> bool:
    return name_matches(pattern[0], subject[0]) and name_matches(pattern[1], subject[1])


def takes(pattern: Subject, event: Event) -> bool:
    """No wildcard takes what a Sensor made, or one that emits would feed itself."""
    if event.type == SENSOR_MADE and has_wildcard(pattern):
        return False
    return subject_matches(pattern, (event.source, event.subject))
