import pytest

from tests.support.actions import firing_of, item, performer_of, trigger_of
from tests.support.broker_tls import ref
from tocsin.core.spec import all_faults

BLOCKS = {"sql": {"urlSecret": ref("url")}, "cassandra": {"hosts": ["127.0.0.1"]}}
pytestmark = pytest.mark.parametrize("kind", BLOCKS)


def template(kind, statement="select :firing", **fields):
    return {kind: BLOCKS[kind] | {"statement": statement, **fields}}


def errors(*arguments, **fields):
    return " ".join(fault.message for fault in all_faults(trigger_of(*arguments, **fields)) if not fault.warning)


def test_no_parameter_can_edit_the_statement(kind):
    assert errors(template(kind)) == ""
    assert "may not edit statement" in errors(template(kind, parameters=[item("statement", "v")]))
    for dest in (kind, f"{kind}.statement"):
        assert "may not edit statement" in errors(template(kind), parameters=[item(dest, "v")])
    # Nor by way of another parameter, which no validation can foresee.
    indirect = template(kind, parameters=[item("timeout", "v")])
    performer = performer_of(indirect, parameters=[item(f"{kind}.parameters.0.dest", "dest")])
    assert "may not edit statement" in performer.preview(firing_of({"dest": "statement", "v": "drop table t"})).error


def test_a_name_with_no_value_is_a_fault(kind):
    assert "nothing gives :b a value" in errors(template(kind, "select :a, :b", payload=[item("a", "v")]))
