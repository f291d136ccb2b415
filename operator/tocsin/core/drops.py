"""Every reason for which a message or an event is dropped. The names are public, as labels of the metrics."""

from typing import NamedTuple


class DropReason(NamedTuple):
    name: str
    where: str
    # False where a filter or a rule is only doing its job.
    is_fault: bool
    meaning: str


SOURCE_REASONS = (
    DropReason("filtered", "Any source", False, "The entry's filter rejected it"),
    DropReason("duplicate", "Any source", False, "The bus already has an event with its ID"),
    DropReason("too_large", "Any source", True, "It is larger than `maxPayloadSize`, or than the bus takes"),
    DropReason("too_deep", "Any source", True, "Its JSON is nested over 100 levels deep"),
    DropReason("malformed", "Any source", True, "It is not what the service sends, or cannot be written as JSON"),
    DropReason("unauthorized", "HTTP", True, "A token or signature is missing, wrong or too old"),
    DropReason("unknown_path", "HTTP", True, "No entry on the port has its path"),
    DropReason("wrong_method", "HTTP", True, "The entry takes another method"),
    DropReason("too_slow", "HTTP", True, "Its body took longer than `readTimeout`"),
    DropReason("busy", "HTTP", True, "Too many requests were under way. The sender was told to try again"),
    DropReason("bus_unavailable", "HTTP", True, "The bus was away. The sender was told to try again"),
    DropReason("bus_full", "HTTP", True, "The bus was full. The sender was told to try again"),
    DropReason("secret_missing", "HTTP", True, "A Secret was missing. The sender was told to try again"),
    DropReason("not_running", "HTTP", True, "The entry was not running. The sender was told to try again"),
    DropReason("internal_error", "HTTP", True, "A fault in Tocsin: please report it"),
    DropReason(
        "look_up_failed",
        "`bitbucketserver`, `sns`",
        True,
        "A call that it needed failed. The sender was told to try again",
    ),
    DropReason("rate_limited", "`slack`", True, "Slack stopped sending for a minute"),
    DropReason(
        "bad_message", "Brokers, `file`, `sftp`", True, "It is not the JSON, Avro, protobuf or UTF-8 that was promised"
    ),
    DropReason("overflow", "Brokers", True, "Too many messages were waiting for the bus, and its broker keeps none"),
    DropReason("stopped", "Brokers", True, "The source stopped before the bus took it"),
    DropReason("deleted", "`redisStream`", True, "It was trimmed or deleted while it was pending"),
    DropReason(
        "gap", "Brokers, files, `resource`", True, "The sender no longer had it when the source came to read it"
    ),
    DropReason("unusable_id", "Polling sources", True, "Its `id` expression failed, or gave no text or number"),
    DropReason("missed", "`calendar`", True, "Its time passed while the source was down, beyond `persistence.catchup`"),
)

SENSOR_REASONS = (
    DropReason("not_cloudevent", "Bus", True, "The message is not a CloudEvent with an ID, source and subject"),
    DropReason("too_deep", "Bus", True, "The message's JSON is nested over 100 levels deep"),
    DropReason("unread", "`replay`", False, "No dependency reads it"),
    DropReason("duplicate", "Source", False, "Its source, event name and ID came within the dedupe window"),
    DropReason("transform_error", "Dependency", True, "The transform failed on it"),
    DropReason("filter_error", "Dependency", True, "A filter failed on it"),
    DropReason("filtered", "Dependency, `where`", False, "A filter or test is false"),
    DropReason("unusable_key", "Dependency, rule", True, "`key` gave nothing usable"),
    DropReason("unusable_time", "Dependency", True, "`time` gave nothing usable"),
    DropReason("late", "Dependency, rule, step, conditions", True, "Its key, or this node, had gone past its time"),
    DropReason("early", "Dependency", True, "Its time is over 5 minutes ahead of its arrival"),
    DropReason("waiting_full", "Dependency, rule", True, "Its key had reached `limits.waitingEvents`"),
    DropReason("key_evicted", "Dependency, rule", True, "`maxKeys` removed its key while it waited"),
    DropReason("unusable", "Step, `split`", True, "An expression gave nothing usable"),
    DropReason("split_full", "`split`", True, "Its list is longer than `limits.splitItems`"),
    DropReason("split_empty", "`split`", False, "Its list is empty"),
    DropReason("sequence_full", "`sequence`", True, "It started no attempt, past `limits.sequenceAttempts`"),
    DropReason("leap_full", "Step", True, "A timer was passed over: one leap of a key's clock runs 1,000 in a rule"),
    DropReason("no_values", "Step", False, "It is an empty window's summary or an expiry, and gave nothing usable"),
    DropReason("no_previous", "`detect`", False, "It is its key's first value, and the test needs `previous`"),
    DropReason("muted", "`alert`", False, "`muteWhen` held back the change that it made"),
    DropReason("already_held", "Conditions", False, "With `hold: first`, an earlier event is held"),
    DropReason("window_full", "Step, conditions", True, "Its key had reached `limits.windowEvents`"),
    DropReason("no_match", "`lookup`, `join`", False, "It has no row and no `default`, or no pair passed `where`"),
    DropReason("sampled_out", "`sample`", False, "Its ID is not in the sample"),
    DropReason("throttled", "`throttle`", False, "Another event passed too recently"),
    DropReason("between_windows", "`window`", False, "`every` is longer than `size`, and it fell in the gap"),
    DropReason("no_hit", "`detect`, `sequence`", False, "It was tested, and is no hit"),
    DropReason("unchanged", "`detect`, `alert`, `fsm`", False, "It was tested, and there is nothing new to emit"),
    DropReason("replaced", "Conditions, `alert`", False, "A newer event, or a later reminder, took its place"),
    DropReason("expired", "Conditions, `sequence`, `alert`", False, "It was held until the time limit"),
    DropReason("reset", "Conditions", False, "It was held until `conditionsReset`"),
    DropReason("nothing_held", "Conditions", False, "It is a Y, and no X was held"),
    DropReason("cancelled", "Conditions, `sequence`", False, "Its `!Y` came, or an event ended its attempt"),
    DropReason("matched", "`join`, `sequence`", False, "With `emit: expired`, its match was completed"),
    DropReason("error", "Any", True, "A fault in Tocsin: please report it"),
)

# The event goes on, less one value.
SKIP_REASONS = (
    DropReason("unusable_field", "`set`, `select`", True, "A field's expression failed, so the field is null"),
    DropReason("unusable_value", "`window`, `rolling`", True, "An aggregate's expression failed, or gave a wrong type"),
    DropReason("unusable_test", "`join`", True, "`where` failed on a pair, which is therefore no match"),
    DropReason(
        "unusable_wait", "`fsm`", True, "After a timer, an `after` from the data failed, so it is not waited for"
    ),
    DropReason("extra_outputs", "`transform`", True, "A jq program gave more outputs than the first, which is used"),
)

# A firing was decided, and never runs to its end.
FIRING_REASONS = (
    DropReason("superseded", "Trigger", False, "With `supersede`, a newer firing of its key took its place"),
    DropReason("dropped", "Trigger", False, "A person ran `tocsin pending drop`"),
    DropReason("lost", "Trigger", True, "It waited on the bus for a suspended trigger, and the bus lost it"),
)

SOURCE_FAULTS = frozenset(reason.name for reason in SOURCE_REASONS if reason.is_fault)
SENSOR_FAULTS = frozenset(reason.name for reason in (*SENSOR_REASONS, *SKIP_REASONS) if reason.is_fault)
