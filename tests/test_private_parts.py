"""Libraries' private attributes are used only in the adapters that docs/architecture.md lists."""

import ast

from tests.support.servers import ROOT

PACKAGE = ROOT / "operator/tocsin"
ADAPTERS = {
    "bus/jetstream/nats_client.py",
    "clients/kafka/connection.py",
    "sources/brokers/mqtt.py",
    "clients/redis.py",
    "clients/databases/mysql.py",
}
# The standard library documents these, despite their names.
PUBLIC = {"_asdict", "_fields", "_replace", "_exit"}


def foreign_private_names(source):
    """Private attributes that a module reads from other objects, and does not itself define."""
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.attr for node in attributes if ast.unparse(node.value) in ("self", "cls")}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    return {node.attr for node in attributes if node.attr[0] == "_" and node.attr[-2:] != "__"} - own - PUBLIC


def test_only_the_adapters_read_private_attributes():
    files = {str(path.relative_to(PACKAGE)): path for path in PACKAGE.rglob("*.py")}
    found = {name: foreign_private_names(path.read_text()) for name, path in files.items() if name not in ADAPTERS}
    assert {name: used for name, used in found.items() if used} == {}
    assert files.keys() >= ADAPTERS


def test_a_private_attribute_is_noticed():
    assert foreign_private_names("self._client._server_info; row._asdict()") == {"_server_info"}
