"""What a leading Sensor has to say in its status."""

from collections.abc import Iterator

from tocsin.core.status import Problem, ResourceStatus
from tocsin.core.times import HOUR
from tocsin.runtime.sensor.leader import Leader
from tocsin.runtime.sensor.parts import SensorParts
from tocsin.runtime.telemetry.clock_steps import describe_step
from tocsin.runtime.telemetry.problems import NEED_A_PERSON, Reason


def problem_of(leader: Leader) -> Problem | None:
    if halt := leader.delivery.halting.halt:
        return Reason.FAILED_ROUND.problem(
            f"halted by errorOnFailedRound: firing {halt.firing} of trigger {halt.trigger} failed for good. "
            "Retry or drop it with tocsin failed"
        )
    return Reason.BUS_UNREACHABLE.problem(leader.feed.trouble) if leader.feed.trouble else None


def warnings_of(leader: Leader, parts: SensorParts) -> Iterator[Problem]:
    dispatcher = leader.delivery.dispatcher
    suspended = ", ".join(name for name, backlog in dispatcher.backlogs.items() if backlog.is_suspended)
    if suspended and dispatcher.backlogs_are_full and leader.feed.lag:
        yield Reason.BACKPRESSURE.problem(
            f"events wait on the bus, since the room for the firings of the suspended trigger {suspended} is used up: "
            "end the suspension, drop firings with tocsin pending, or raise state.maxSuspendedBytes"
        )
    elif dispatcher.room * 10 < parts.spec.state.max_pending_firings and leader.feed.lag:
        slowest = max(parts.targets, key=dispatcher.pending_of)
        yield Reason.BACKPRESSURE.problem(f"events wait on the bus until trigger {slowest} catches up")
    if trouble := leader.delivery.attempter.keeping.trouble:
        yield Reason.FAILED_STORE_FULL.problem(trouble)
    delivery = leader.delivery
    if lost := delivery.suspensions.lost:
        yield Reason.UPKEEP_FAILING.problem(f"the bus has lost {lost:,} firings of a suspended trigger")
    upkeep = (delivery.publications.work, delivery.log.work, delivery.suspensions.work)
    for work in (leader.journal.trimming.work, leader.marking, *upkeep):
        if work.trouble:
            yield Reason.UPKEEP_FAILING.problem(work.trouble)
    for trigger, (time, warning) in parts.action_warnings.items():
        if parts.clock() < time + HOUR:
            yield Reason.ACTION_WARNING.problem(f"trigger {trigger}: {warning}")
    if leader.engine.evicted:
        yield Reason.KEYS_EVICTED.problem("keys beyond maxKeys were forgotten, with their state")
    if leader.clock.known.is_set() and (step := leader.clock.step):
        yield Reason.CLOCK_STEPPED.problem(
            f"the bus's clock is {describe_step(step)} the Sensor's, whose timers run on"
        )


def add_guest(status: ResourceStatus, guest: ResourceStatus) -> None:
    """A pod reports for one partition, and those that it runs during a resize count as a part of that."""
    for name in ("lag", "pending", "failed", "keys", "timers", "state_bytes"):
        setattr(status, name, getattr(status, name) + getattr(guest, name))
    status.warnings += [warning for warning in guest.warnings if warning not in status.warnings]
    if guest.problem and guest.problem.reason in NEED_A_PERSON:
        status.warnings.append(guest.problem)
