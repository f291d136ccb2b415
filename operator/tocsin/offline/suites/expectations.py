"""Compares the firings of a test with those that it expects, and words the difference."""

import math
from collections.abc import Iterator, Sequence

from tocsin.core.event import Json
from tocsin.core.printable import brief, printable
from tocsin.core.spec import FieldPath, format_path
from tocsin.core.times import Micros, format_duration, format_time
from tocsin.offline.outcomes import Course, Fired
from tocsin.offline.rendering import events_of
from tocsin.offline.suites.suite import Expected, resolve
from tocsin.resources.messages import suggestion

_MOST_LISTED = 10


def differences(expected: Sequence[Expected], fired: Sequence[Fired], start: Micros) -> list[tuple[int | None, str]]:
    """Each difference, after the index of the expectation that it is about. None means that all is as expected."""
    fits = [[n for n, actual in enumerate(fired) if not any(_mismatches(want, actual, start))] for want in expected]
    owners: dict[int, int] = {}
    short = [want.times - _assign(index, want.times, fits, owners) for index, want in enumerate(expected)]
    spare = [actual for n, actual in enumerate(fired) if n not in owners]
    found: list[tuple[int | None, str]] = []
    for index, want in enumerate(expected):
        if not short[index]:
            continue
        alike = [actual for actual in spare if actual.firing.trigger == want.trigger]
        if alike and short[index] == 1:
            closest = min(alike, key=lambda actual: sum(1 for _ in _mismatches(want, actual, start)))
            spare.remove(closest)
            details = "".join(f"\n  {line}" for line in _mismatches(want, closest, start))
            found.append((index, f"different: {_actual(closest, start)}{details}"))
        else:
            share = f" (fired {want.times - short[index]} of {want.times} times)" if want.times > 1 else ""
            found.append((index, f"missing: {_wanted(want)}{share}"))
    found += [(None, f"unexpected: {_actual(actual, start)}: {events_of(actual)}") for actual in spare[:_MOST_LISTED]]
    if len(spare) > _MOST_LISTED:
        found.append((None, f"and {len(spare) - _MOST_LISTED} more unexpected firings"))
    return found


def _assign(index: int, count: int, fits: list[list[int]], owners: dict[int, int]) -> int:
    """Give an expectation up to `count` firings. A loose one gives way, if it can, to one that fits fewer."""

    def take(taker: int, asked: set[int]) -> bool:
        asked.add(taker)
        for n in fits[taker]:
            if n in owners and owners[n] not in asked and take(owners[n], asked):
                del owners[n]
            if n not in owners:
                owners[n] = taker
                return True
        return False

    free = [n for n in fits[index] if n not in owners][:count]
    owners.update(dict.fromkeys(free, index))
    taken = len(free)
    while taken < count and take(index, set()):
        taken += 1
    return taken


def _mismatches(want: Expected, actual: Fired, start: Micros) -> Iterator[str]:
    firing = actual.firing
    if want.trigger != firing.trigger or want.sensor not in (None, actual.sensor):
        yield f"it is trigger {firing.trigger} of {actual.sensor}"
    if want.at is not None and resolve(want.at, start) != firing.time:
        yield f"at: expected {want.at}, got {_moment(firing.time, start)}"
    if want.key is not None:
        yield from _compare(want.key, firing.key, ("key",))
    if want.events is not None:
        yield from _compare(want.events, {name: event.data for name, event in firing.events.items()}, ("events",))
    error = actual.record.get("error")
    if error and (want.error is None or want.error not in error):
        yield f"{'it is not run' if actual.course.refusal else 'its parameters failed'}: {printable(error)}"
    elif want.error is not None and not error:
        yield f"error: expected {brief(want.error)}, but its parameters worked"
    for name in ("payload", "resource", "template"):
        if name in want.model_fields_set:
            yield from _compare(getattr(want, name), actual.record[name], (name,))
    yield from _delivery_mismatches(want, actual.course, start)


def _delivery_mismatches(want: Expected, course: Course, start: Micros) -> Iterator[str]:
    wanted = [resolve(each, start) for each in want.attempts] if isinstance(want.attempts, list) else want.attempts
    if wanted not in (None, len(course.attempts), course.attempts):
        times = ", ".join(_moment(time, start) for time in course.attempts[:_MOST_LISTED])
        expected = f"[{', '.join(want.attempts)}]" if isinstance(want.attempts, list) else want.attempts
        yield f"attempts: expected {expected}, got {len(course.attempts)}, at [{times}]"
    if want.outcome not in (None, course.outcome):
        cause = f" ({printable(course.failure)})" if course.failure and course.outcome != "succeeded" else ""
        hint = ": a later until lets it go on" if course.outcome == "pending" else ""
        yield f"outcome: expected {want.outcome}, got {course.outcome}{cause}{hint}"
    if want.failure is not None and (not course.failure or want.failure not in course.failure):
        yield f"failure: expected {brief(want.failure)}, got {brief(course.failure) if course.failure else 'none'}"


def _compare(want: Json, got: Json, path: FieldPath) -> Iterator[str]:
    if isinstance(want, dict) and isinstance(got, dict):
        for name, value in want.items():
            if name in got:
                yield from _compare(value, got[name], (*path, name))
            else:
                hint = printable(suggestion(name, got))
                yield f"{format_path((*path, name))}: expected {brief(value)}, but there is no such field{hint}"
    elif isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        for index, (wanted, item) in enumerate(zip(want, got, strict=True)):
            yield from _compare(wanted, item, (*path, index))
    elif not _equal(want, got):
        yield f"{format_path(path)}: expected {brief(want)}, got {brief(got)}"


def _equal(want: Json, got: Json) -> bool:
    if isinstance(want, bool) or isinstance(got, bool):
        return want is got
    if isinstance(got, float) and isinstance(want, int | float):
        return math.isclose(want, got, rel_tol=1e-9, abs_tol=1e-12)
    return bool(want == got)


def _moment(time: Micros, start: Micros) -> str:
    return format_duration(time - start) if time >= start else format_time(time)


def _actual(actual: Fired, start: Micros) -> str:
    key = f" for key {printable(actual.firing.key)}" if actual.firing.key else ""
    return f"{actual.firing.trigger} at {_moment(actual.time, start)}{key}"


def _wanted(want: Expected) -> str:
    return want.trigger + (f" at {want.at}" if want.at else "") + (f" for key {want.key}" if want.key else "")
