"""Apache's driver, against a node that is faked at the wire."""

import asyncio
from contextlib import suppress

from tests.support.actions import failure_of, firing_of, performing
from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, PASSWORD, USERNAME, WRONG_PASSWORD, Pki
from tests.support.cassandra import Cassandra
from tests.support.ports import free_port
from tests.support.receivers import server_tls
from tests.support.waiting import eventually
from tocsin.core.errors import ActionFailed

INSERT = "insert into orders (id, note, seen, total, tags, firing) values (:id, :note, :seen, :total, :tags, :firing)"
ORDER = {
    "id": 7,
    "note": "'; drop table orders",
    "seen": "2026-01-02T03:04:05Z",
    "total": "1234567890123456789.10",
    "tags": ["a"],
}
LOGIN = {"login/username": USERNAME, "login/password": PASSWORD}


def trigger(port, statement=INSERT, secrets=LOGIN, result_bytes=1000, **fields):
    block = {"hosts": [f"127.0.0.1:{port}"], "keyspace": "shop", "auth": BASIC_AUTH, "payloadFrom": "a"}
    return performing({"cassandra": block | {"statement": statement, **fields}}, secrets, result_bytes=result_bytes)


async def test_values_are_bound_in_their_columns_types_and_read_back(tmp_path):
    pki = Pki(tmp_path)
    async with Cassandra(server_tls(pki, client_certificate=True)) as node:
        async with trigger(node.port, secrets=pki.secrets, tls=MUTUAL_TLS, consistency="ONE") as performer:
            result = await performer.perform(firing := firing_of(ORDER | {"id": "7"}))
        assert (result.value, node.statements, node.consistencies) == ({"rows": [], "rowCount": 0}, [INSERT], [1])
        assert node.rows[0]["id"] == b"\0\0\0\x07"
        async with trigger(node.port, "select * from orders", pki.secrets, tls=MUTUAL_TLS) as performer:
            assert (await performer.perform(firing_of())).value == {
                "rows": [ORDER | {"firing": firing.id}],
                "rowCount": 1,
            }
            node.rows *= 10
            assert await performer.perform(firing_of()) == ({"rowCount": 10}, True)


async def test_failures_name_their_cause_and_quote_no_value():
    async def succeeds():
        with suppress(ActionFailed):
            return await performer.perform(firing_of(ORDER))

    async with Cassandra() as node, trigger(node.port) as performer:
        await asyncio.gather(*(performer.perform(firing_of(ORDER)) for _ in range(20)))
        assert (len(node.rows), len(node.statements)) == (20, 1)
        for wrong in ("s3cret", 1.5, 2**40):
            failure = await failure_of(performer.perform(firing_of(ORDER | {"id": wrong})))
            assert str(failure) == "the value for :id is not a valid int"
        assert "no top-level field" in str(await failure_of(performer.perform(firing_of({"id": 1}))))
        node.refusal = "cannot take s3cret"
        failure = await failure_of(performer.perform(firing_of(ORDER)))
        assert (str(failure), "s3cret" in failure.reply) == ("Cassandra: InvalidRequest", True)
        node.refusal = ""
        node.hang_up()
        await eventually(succeeds, "a new connection", 20)
        async with trigger(node.port, secrets=LOGIN | {"login/password": WRONG_PASSWORD}) as stranger:
            assert "login was refused" in str(await failure_of(stranger.perform(firing_of(ORDER))))
    async with trigger(free_port()) as performer:
        assert "connection refused" in str(await failure_of(performer.perform(firing_of(ORDER))))


async def test_small_rows_come_in_few_pages_and_large_ones_in_small_pages():
    async with Cassandra() as node, trigger(node.port, "select * from orders", result_bytes=1 << 20) as performer:
        node.rows = [{"id": number.to_bytes(4)} for number in range(10_000)]
        result = await performer.perform(firing_of())
        assert [row["id"] for row in result.value["rows"]] == list(range(10_000))
        assert len(node.page_sizes) < 30
        node.rows, node.page_sizes = [{"note": b"x" * 50_000}] * 1000, []
        assert await performer.perform(firing_of()) == ({"rowCount": None}, True)
        assert node.page_sizes == [16, 16]
