"""The reasons that a pod gives in its status. The operations guide has a cure for each."""

from enum import StrEnum

from tocsin.core.status import Problem


class Reason(StrEnum):
    # Not ready.
    BUS_UNREACHABLE = "BusUnreachable"
    BUS_FULL = "BusFull"
    RECOVERING = "Recovering"
    RESIZING = "Resizing"
    SUPERSEDED = "Superseded"
    STORE_REFUSED = "StoreRefused"
    CANNOT_RUN = "CannotRun"
    FAILED_ROUND = "FailedRound"
    LISTENER_STARTING = "ListenerStarting"
    LISTENER_FAILING = "ListenerFailing"
    # Warnings.
    LISTENER_WARNING = "ListenerWarning"
    BUS_FILLING = "BusFilling"
    CLOCK_STEPPED = "ClockStepped"
    ACTION_WARNING = "ActionWarning"
    STREAM_GAP = "StreamGap"
    STREAM_RECREATED = "StreamRecreated"
    JOURNAL_LOST = "JournalLost"
    BACKPRESSURE = "Backpressure"
    FAILED_STORE_FULL = "FailedStoreFull"
    UPKEEP_FAILING = "UpkeepFailing"
    FIRINGS_FAILED = "FiringsFailed"
    ATTEMPTS_FAILING = "AttemptsFailing"
    RIGHTS_MISSING = "RightsMissing"
    EVENTS_DROPPED = "EventsDropped"
    STATE_LEFT_BEHIND = "StateLeftBehind"
    STATE_DISCARDED = "StateDiscarded"
    KEYS_EVICTED = "KeysEvicted"
    LOOKUP_TABLE_INVALID = "LookupTableInvalid"

    def problem(self, message: str) -> Problem:
        return Problem(self.value, message)


# These pass by themselves, within seconds.
STARTING = frozenset({Reason.RECOVERING, Reason.RESIZING, Reason.LISTENER_STARTING})
# These never pass by themselves.
NEED_A_PERSON = frozenset({Reason.STORE_REFUSED, Reason.FAILED_ROUND})
