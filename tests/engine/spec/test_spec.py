"""A wrong rule is a validation error with its path."""

import pytest
from pydantic import ValidationError

from tests.support.engines import BareSensor, expand, logic_of, one_rule
from tocsin.core.spec import all_faults, format_path


def problems(text):
    try:
        logic = BareSensor.model_validate(expand(text))
    except ValidationError as error:
        return [(format_path(each["loc"]), each["msg"]) for each in error.errors()]
    assert BareSensor.model_validate(logic.model_dump(mode="json", exclude_unset=True)) == logic
    return [(format_path(each.path), "warning: " * each.warning + each.message) for each in all_faults(logic)]


@pytest.mark.parametrize(
    ("step", "path", "words"),
    [
        ("", "", "needs one of"),
        ("where: true, throttle: 1s", "", "separate steps"),
        ("where: dta.v", ".where", "dta"),
        ("where: value > 1", ".where", "value"),
        ("where: latest.mm.v", ".where", "did you mean 'm'"),
        ("where: latest.r.v", ".where", "listed before"),
        ("where: context.tme > 1", ".where", "warning: context never has 'tme'"),
        ("lookup: {by: key, as: x, table: {}, default: null}", ".lookup.default", "warning: null counts as no"),
        ("sample: 1.5", ".sample", "less than or equal to 1"),
        ("throttle: 0s", ".throttle", "longer than 0"),
        ("lookup: {by: key, as: x}", ".lookup", "exactly one of table"),
        ("window: {aggregate: {c: count()}}", ".window", "needs a bound"),
        ("window: {calendar: day, count: 2}", ".window.calendar", "cannot be combined"),
        ("window: {size: 1d, timezone: Europe/Paris}", ".window.timezone", "write calendar: day"),
        ("window: {gap: 1s, emitEmpty: 1}", ".window.emitEmpty", "needs calendar, or size"),
        ("window: {size: 1s, emitEmpty: 1001}", ".window.emitEmpty", "1000"),
        ("window: {size: '${data.s}', every: 1s}", ".window.every", "plain duration"),
        ("window: {size: '${data.s}m'}", ".window.size", "with nothing around it"),
        ("window: {size: 1s, aggregate: {c: count(data.v > 1)}}", ".window.aggregate.c", "write countIf(data.v > 1)"),
        ("rolling: {aggregate: {c: sum(!data.ok)}}", ".rolling.aggregate.c", "warning: sum of a test"),
        ("rolling: {aggregate: {c: sum(data.v) / count()}}", ".rolling.aggregate.c", "following step, such as set"),
        ("rolling: {aggregate: {c: 'top(data.v'}}", ".rolling.aggregate.c", "quote an aggregate that has a comma"),
        ("rolling: {aggregate: {c: count() * 2}}", ".rolling.aggregate.c", "following step"),
        (
            "rolling: {count: 2, aggregate: {c: percentile(data.v)}}",
            ".rolling.aggregate.c",
            "percentile(data.value, 95)",
        ),
        ("rolling: {count: 2, aggregate: {c: 'percentile(1, 101)'}}", ".rolling.aggregate.c", "from 0 to 100"),
        ("rolling: {aggregate: {c: 'top(data.v, 2)'}}", ".rolling.aggregate.c", "bounded window"),
        ("rolling: {count: 2, emitOnExpiry: true, aggregate: {c: count()}}", ".rolling.emitOnExpiry", "needs size"),
        ("set: {level: too hot}", ".set.level", "quote literal text twice: \"'too hot'\""),
        ("throttle: {by: data.v}", ".throttle.for", "required"),
        ("lookup: {by: key, as: x, from: m}", ".lookup.from", "read it as latest.m"),
        ("alert: {when: true, repeatEvery: 500ms}", ".alert.repeatEvery", "at least 1s"),
        ("alert: {silentFor: 2s, staleAfter: 2s}", ".alert.staleAfter", "longer than silentFor"),
        ("alert: {silentFor: 2s, muteWhen: true}", ".alert.muteWhen", "a lookup and a where"),
        ("sequence: {within: 1s, stages: [{name: last, when: true}]}", ".sequence.stages[0].name", "another name"),
        (
            "sequence: {within: 1s, stages: [{name: a, when: true, unless: true}]}",
            ".sequence.stages[0].unless",
            "first",
        ),
        ("sequence: {within: 1s, stages: [{name: a, when: true, orMore: true}]}", ".sequence.stages[0].orMore", "last"),
        ("sequence: {within: 1s, stages: [{name: a, when: matched.b}]}", ".sequence.stages[0].when", "never has 'b'"),
        ("window: {gap: 1s, every: 1s}", ".window.every", "needs size"),
        ("window: {size: 1s, everyCount: 2}", ".window.everyCount", "needs count"),
        ("window: {size: 1s, aggregate: {window: count()}}", ".window.aggregate.window", "choose another"),
        ("window: {size: 1s, aggregate: {c: mean(data.v)}}", ".window.aggregate.c", "not an aggregate"),
        ("window: {size: 1s, aggregate: {c: sum()}}", ".window.aggregate.c", "needs an expression"),
        ("window: {size: 1s, aggregate: {c: sum(latest.x)}}", ".window", "no dependency or rule 'x'"),
        ("rolling: {aggregate: {c: median(data.v)}}", ".rolling.aggregate.c", "bounded window"),
        ("rolling: {count: 100001, aggregate: {c: count()}}", ".rolling", "limits.windowEvents"),
        ("detect: {value: data.v}", ".detect", "exactly one"),
        ("detect: {increasesBy: 5}", ".detect.increasesBy", "needs value"),
        ("detect: {when: previous > 1}", ".detect.when", "needs value"),
        ("detect: {value: data.v, changesBy: lots}", ".detect.changesBy", "not an amount"),
        ("detect: {when: true, within: 1s}", ".detect.within", "needs times"),
        ("detect: {when: true, times: 2, for: 1s}", ".detect.for", "cannot be combined"),
        ("alert: {escalateAfter: 1s}", ".alert", "exactly one of when"),
        ("alert: {silentFor: 1s, clearFor: 1s}", ".alert.clearFor", "cannot be combined"),
        ("alert: {when: true, expect: [a]}", ".alert.expect", "needs silentFor"),
        ("alert: {silentFor: 1s, expect: [a]}", ".alert.expect", "no key"),
        ("fsm: {initial: a, transitions: [{to: b, after: 1s}]}", ".fsm.transitions[0].after", "needs from"),
        ("fsm: {initial: a, transitions: [{to: b}]}", ".fsm.transitions[0]", "exactly one"),
        ("fsm: {initial: a, transitions: [{from: c, to: b, when: true}]}", ".fsm.transitions[0].from", "warning"),
    ],
)
def test_a_wrong_step(step, path, words):
    [(where, message)] = problems(one_rule(f"{{{step}}}"))
    assert where == f"rules[0].steps[0]{path}"
    assert words in message


CONDITIONS = "triggers[0].template.conditions"


@pytest.mark.parametrize(
    ("fields", "path", "words"),
    [
        ("fire: {go: a && bb}", CONDITIONS, "did you mean 'b'"),
        ("fire: {go: a || keyed}", CONDITIONS, "keyed has a key but a has none"),
        ("fire: {go: a -> !b}", CONDITIONS, "needs conditionsWithin"),
        ("fire: {go: a && timed}", CONDITIONS, "warning: timed has time"),
        ("fire: {go: {conditions: a, conditionsWithin: 1s}}", f"{CONDITIONS}Within", "warning: has no effect"),
        ("fire: {go: {conditionsReset: [{byTime: {cron: x}}]}}", f"{CONDITIONS}Reset[0].byTime.cron", "not a cron"),
        ("fire: {go: {}}, rules: [{name: r, from: [a]}]", CONDITIONS, "every trigger conditions"),
        ("rules: [{name: r, from: [a], key: [data.a, data.b]}]", "rules[0].key", '"[data.a, data.b]"'),
        ("fire: {go: a -> b -> a}", CONDITIONS, "sequence step"),
        ("fire: {go: {conditions: a && b, conditionsHold: all}}", f"{CONDITIONS}Hold", "needs conditionsWithin"),
        ("rules: [{name: r, join: {conditions: a || b, hold: all}}]", "rules[0].join.hold", "make pairs"),
        ("rules: [{name: r, join: {conditions: a || b, where: true}}]", "rules[0].join.where", "needs a pair"),
        ("rules: [{name: r, join: {conditions: a && b, where: data.v}}]", "rules[0].join.where", "write data.a.v or"),
        ("rules: [{name: r, join: {conditions: a && b}, key: data.k}]", "rules[0].key", "needs from"),
        ("rules: [{name: r, from: [a], key: none}], fire: {go: a && r}", "rules[0].key", "joins the two again"),
        ("rules: [{name: r, from: [a], key: none}], fire: {x: a && b, y: b && r}", "rules[0].key", "joins the two"),
        (
            "rules: [{name: r, from: [a], steps: [{window: {size: 1m, aggregate: {c: count()}}}]},"
            " {name: s, from: [r], steps: [{alert: {when: data.c > 1}}]}]",
            "rules[0].steps[0].window",
            "warning: the rule s waits on these totals, which do not fall when events stop: write emitEmpty: 1",
        ),
        ("rules: [{name: a, from: [b]}]", "rules[0].name", "also named"),
        ("rules: [{name: r}]", "rules[0]", "exactly one of from and join"),
        ("rules: [{name: r, from: [s]}, {name: s, from: [a]}]", "rules[0].from", "listed before"),
        ("rules: [{name: r, from: [keyed]}, {name: s, from: [r, a]}]", "rules[1].from", "r has a key"),
        ("rules: [{name: r, join: {conditions: a -> !b}}]", "rules[0].join.conditions", "needs within"),
        ("rules: [{name: r, join: {conditions: a && b, emit: expired}}]", "rules[0].join.emit", "needs within"),
        ("rules: [{name: r, from: [a], steps: [{where: latest.keyed}]}]", "rules[0].steps[0].where", "warning: latest"),
    ],
)
def test_a_wrong_sensor(fields, path, words):
    dependencies = "[{name: a}, {name: b}, {name: keyed, key: data.k}, {name: timed, time: data.t}]"
    [(where, message)] = problems(f"{{dependencies: {dependencies}, {fields}}}")
    assert where == path
    assert words in message


def test_a_key_that_reads_what_context_lacks():
    [(where, message)] = problems("{dependencies: [{name: a, key: context.eventName}]}")
    assert where == "dependencies[0].key"
    assert message.startswith("warning: context never has 'eventName'")


def test_what_others_ask_of_the_logic():
    lookup = "{lookup: {by: key, as: x, configMap: {name: limits, key: all}}}"
    rules = f"[{{name: r, from: [m], steps: [{lookup}, {lookup}]}}]"
    logic = logic_of(f"{{dependencies: [{{name: m}}], rules: {rules}, fire: {{ruled: m && r, plain: m}}}}")
    assert (logic.reads_rule("ruled"), logic.reads_rule("plain"), logic.input_names()) == (True, False, {"m", "r"})
    assert [(ref.name, ref.key) for ref in logic.table_refs()] == [("limits", "all")]
