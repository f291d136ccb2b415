"""Whether a dependency waits for an event that nothing publishes, because of a wrong name."""

from tocsin.core.wildcards import Subject, has_wildcard, subject_matches
from tocsin.resources.messages import nearest, suggestion


def misspelling(subject: Subject, known: set[Subject]) -> str:
    """Only what is `known` can be judged. A name like none of those may well be published from elsewhere."""
    if subject in known or (has_wildcard(subject) and any(subject_matches(subject, each) for each in known)):
        return ""
    maker, event = subject
    if events := [name for source, name in known if source == maker]:
        return f"no event of {maker} is named {event}{suggestion(event, events)}"
    if close := nearest(maker, [source for source, name in known if name == event], 0.8):
        return f"nothing is named {maker}: did you mean {close}?"
    return ""
