"""The sql source and trigger, which share a client, on real servers."""

import asyncio
import re
import traceback
import tracemalloc
from contextlib import closing

import pytest

from tests.support.actions import failure_of, firing_of, item, performing
from tests.support.broker_tls import PASSWORD, WRONG_PASSWORD, Pki, ref
from tests.support.databases import KINDS, running_database
from tests.support.sources import Recorder, entry, faults_in
from tests.support.waiting import eventually
from tocsin.clients.databases.statements import gives_rows, names_in

BY_ID = {
    "query": "select id, note from orders where id > :cursor order by id limit 2",
    "cursor": {"column": "id", "start": 0},
}
NASTY = "'); drop table orders; -- \\' %s :firing é😀"


@pytest.fixture(scope="module", params=KINDS)
def server(request):
    with running_database(request.param) as server:
        yield server


@pytest.fixture
def db(server):
    server.run("drop table if exists orders")
    time = {"postgresql": "timestamptz", "mysql": "datetime(6)", "sqlite": "text"}[server.kind]
    server.run(f"create table orders (id integer primary key, note text, total decimal(30, 4), seen {time})")
    return server


def insert(db, *ids):
    db.run("insert into orders (id, note) values " + ", ".join(f"({each}, 'n')" for each in ids))


def source(**fields):
    return entry("sql", **{"urlSecret": ref("url"), "interval": "50ms"} | fields)


def recorder(db, **url):
    return Recorder({"login/url": db.url(**url)})


def ids(seen):
    return [data["body"]["id"] for data in seen.data]


async def first_failure(seen, polled):
    async with seen.running(polled, wait=False):
        return str((await eventually(lambda: seen.failures))[0])


def trigger(db, statement, *payload, url=None, result_bytes=10_000, **fields):
    block = {"urlSecret": ref("url"), "statement": statement, "payload": list(payload) or None, **fields}
    secrets = {"login/url": url or db.url()} | (db.pki.secrets if "tls" in fields else {})
    return performing({"sql": block}, secrets, result_bytes=result_bytes)


async def test_a_backlog_is_read_at_once_and_a_restart_goes_on_from_the_cursor(db):
    insert(db, 1, 2, 3, 4, 5)
    async with (seen := recorder(db)).running(source(**BY_ID, interval="1h")):
        await eventually(lambda: seen.saved and seen.saved["place"]["value"] == 5)
    insert(db, 6)
    async with seen.running(source(**BY_ID)):
        await seen.received(6)
    assert (ids(seen), seen.duplicates, seen.data[0]) == ([1, 2, 3, 4, 5, 6], [], {"body": {"id": 1, "note": "n"}})


async def test_the_cursor_waits_for_the_bus_and_a_repeat_has_the_same_ids(db):
    insert(db, 1, 2)
    (seen := recorder(db)).bus_down = True
    async with seen.running(source(**BY_ID)):
        await eventually(lambda: seen.refused)
        assert seen.saved is None
        seen.bus_down = False
        await eventually(lambda: seen.saved)
    seen.saved = None
    async with seen.running(source(**BY_ID)):
        await eventually(lambda: len(seen.duplicates) == 2)
    assert ids(seen) == [1, 2]


async def test_initial_skip_passes_over_the_whole_backlog(db):
    insert(db, 1, 2, 3, 4, 5)
    async with (seen := recorder(db)).running(source(**BY_ID, initial="skip")):
        insert(db, 6)
        await seen.received(1)
    assert ids(seen) == [6]


async def test_times_and_decimals_are_exact_and_a_time_can_be_the_cursor(db):
    if db.kind == "sqlite":
        pytest.skip("SQLite has no type for times or decimals")
    zone = "+00" if db.kind == "postgresql" else ""
    db.run(
        f"insert into orders values (1, '12:30 :x 5%', 12345678901234567890.1230, '2026-01-02 03:04:05.000006{zone}')"
    )
    cursor = {"column": "SEEN", "start": "2020-01-01T00:00:00Z"}
    polled = source(query="select * from orders where seen > :cursor and note like '%:30 :x%'", cursor=cursor)
    async with (seen := recorder(db)).running(polled):
        await eventually(lambda: seen.saved)
    db.run(f"insert into orders values (2, ':30 :x', 0, '2026-01-02 03:04:05.000007{zone}')")
    async with seen.running(polled):
        first, _ = await seen.received(2)
    assert (first["body"]["total"], first["body"]["seen"]) == (
        "12345678901234567890.1230",
        "2026-01-02T03:04:05.000006Z",
    )
    assert (ids(seen), seen.duplicates) == ([1, 2], [])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"query": "select * from nowhere"}, "nowhere"),
        ({"query": "select id from orders", "maxItems": 2}, "over 2 rows"),
        ({"query": "select id, note as id from orders"}, "two columns named id"),
        (BY_ID | {"cursor": {"column": "when", "start": 0}}, "no column when"),
        ({"query": "delete from orders"}, "SQL"),
    ],
)
async def test_a_query_at_fault_says_why_and_changes_nothing(db, fields, said):
    insert(db, 1, 2, 3)
    assert said in await first_failure(seen := recorder(db), source(**fields))
    assert (seen.events, seen.saved, db.run("select count(*) from orders")) == ([], None, [(3,)])


async def test_a_query_that_hangs_is_ended(db):
    assert "timeout of 0.3s" in await first_failure(recorder(db), source(query=db.hangs, timeout="300ms"))
    running = {
        "postgresql": "select 1 from pg_stat_activity where wait_event = 'PgSleep'",
        "mysql": "select 1 from information_schema.processlist where info like 'select sleep%'",
    }
    await eventually(lambda: db.kind == "sqlite" or not db.run(running[db.kind]), "the server to give up", 20)


async def test_an_outage_and_a_wrong_password_are_named_and_lose_no_place(db):
    if db.kind == "sqlite":
        seen = Recorder({"login/url": db.url() + ".typo"})
        assert "unable to open" in await first_failure(seen, source(**BY_ID))
        return
    refusal = await first_failure(recorder(db, password=WRONG_PASSWORD), source(**BY_ID))
    assert ("login was refused" in refusal, WRONG_PASSWORD in refusal) == (True, False)
    insert(db, 1)
    async with (seen := recorder(db)).running(source(**BY_ID)), trigger(db, "select 1 as one") as performer:
        await performer.perform(firing_of())
        await seen.received(1)
        await asyncio.to_thread(db.stop)
        await eventually(lambda: any("connection refused" in str(each) for each in seen.failures))
        await asyncio.to_thread(db.start)
        insert(db, 2)
        await seen.received(2)
        await performer.perform(firing_of())
    assert ids(seen) == [1, 2]
    assert PASSWORD[:4] not in str(seen.failures)


async def test_the_trigger_binds_values_and_gives_its_result(db):
    statement = "insert into orders (id, note) values (:id, :note)"
    async with trigger(db, statement, item("id", "id"), item("note", "note")) as performer:
        results = await asyncio.gather(*(performer.perform(firing_of({"id": n, "note": NASTY})) for n in range(20)))
        failure = await failure_of(performer.perform(firing_of({"id": 7, "note": "s3cret"})))
    assert results[0].value == {"rows": [], "rowCount": 1}
    assert db.run("select distinct note from orders") == [(NASTY,)]
    assert ("unique" in str(failure).lower(), "s3cret" in str(failure), bool(failure.reply)) == (True, False, True)

    async with trigger(db, "select id, :firing as firing from orders where id < 2 order by id") as performer:
        result = await performer.perform(firing := firing_of())
    assert result.value == {"rows": [{"id": n, "firing": firing.id} for n in (0, 1)], "rowCount": 2}
    async with trigger(db, "select * from orders", result_bytes=300) as performer:
        assert await performer.perform(firing_of()) == ({"rowCount": 20}, True)


async def test_tls_is_verified(db, tmp_path):
    if db.kind == "sqlite":
        pytest.skip("SQLite has no connection")
    async with trigger(db, "select 1 as one", tls={"caCertSecret": ref("ca")}) as performer:
        assert (await performer.perform(firing_of())).value["rows"] == [{"one": 1}]
    seen = Recorder(Pki(tmp_path).secrets | {"login/url": db.url()})
    assert "certificate" in await first_failure(seen, source(query="select 1", tls={"caCertSecret": ref("ca")}))


@pytest.mark.parametrize("url", ["oracle://u:s3cret@h/d", "s3cret", "postgresql://u:p@s3cret@127.0.0.1/d"])
async def test_a_url_at_fault_is_never_quoted(url):
    message = await first_failure(Recorder({"login/url": url}), source(query="select 1"))
    assert ("urlSecret must hold" in message, "s3cret" in message) == (True, False)


def test_names_are_found_outside_strings_casts_and_comments():
    assert names_in("select ':a', \":b\", x::int, :c::text, $$ :d $$, y[1:n] -- :e\n /* :f */ where z=:g") == {"c", "g"}
    assert names_in(r"select 'it\'s :a', :b") == {"b"}
    assert "never uses the cursor" in faults_in({"sql": {"a": BY_ID | {"urlSecret": ref("url"), "query": "select 1"}}})


async def test_the_rows_of_a_returning_clause_are_streamed_and_the_change_is_committed(db):
    insert(db, *range(500))
    statement = "delete from orders where id >= :id and note not like '5%' returning id, note"
    async with trigger(db, statement, item("id", "id"), result_bytes=300) as performer:
        assert await performer.perform(firing_of({"id": 2})) == ({"rowCount": 498}, True)
        assert (await performer.perform(firing_of({"id": 1}))).value["rows"] == [{"id": 1, "note": "n"}]
        assert (await performer.perform(firing_of({"id": 1}))).value == {"rows": [], "rowCount": 0}
    async with trigger(db, "insert into orders (id) values (5), (0) returning id") as performer:
        assert "unique" in str(await failure_of(performer.perform(firing_of()))).lower()
    assert db.run("select id from orders") == [(0,)]


async def test_a_huge_row_is_refused(db, monkeypatch):
    monkeypatch.setattr("tocsin.clients.databases.rows.LARGEST_ROW", 50_000)
    monkeypatch.setattr("tocsin.clients.databases.sql.LARGEST_ROW", 50_000)
    huge = "hex(zeroblob(50000))" if db.kind == "sqlite" else "repeat('x', 100000)"
    said = {"postgresql": "row is too large", "mysql": "row is too large", "sqlite": "too big"}
    assert said[db.kind] in await first_failure(recorder(db), source(query=f"select {huge} as x", maxBytes=2000))


@pytest.mark.parametrize("end", ["", ";", " ; -- the last; ", " -- a remark", " /* update */;\r\n"])
async def test_a_huge_row_that_the_query_leaves_out_is_no_fault(db, monkeypatch, end):
    monkeypatch.setattr("tocsin.clients.databases.rows.LARGEST_ROW", 5000)
    db.run(f"insert into orders (id, note) values (1, '{'x' * 10_000}'), (2, 'n'), (3, 'n')")
    query = f"select id, note from orders where length(note) < 9 and note <> ';' {'order by id desc' * bool(end)}{end}"
    async with (seen := recorder(db)).running(source(query=query, id="row.id")):
        await eventually(lambda: len(seen.data) >= 2)
    assert ids(seen)[:2] == ([3, 2] if end else [2, 3])


async def test_a_mysql_server_without_tls_is_sent_nothing():
    greeting = (
        b"\x0a8.0.0\0" + bytes(4) + b"saltsalt\0" + b"\xff\xf7\x21\0\0\xff\x00\x15" + bytes(10) + b"s" * 12 + b"\0\0"
    )
    heard = []

    async def greet(reader, writer):
        writer.write(len(greeting).to_bytes(4, "little") + greeting)
        heard.append(await reader.read(1000))
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as plain:
        seen = Recorder({"login/url": f"mysql://u:s3cret@127.0.0.1:{plain.sockets[0].getsockname()[1]}/d"})
        assert "does not offer TLS" in await first_failure(seen, source(query="select 1", tls={"enabled": True}))
        assert set(await eventually(lambda: heard)) == {b""}


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("/* why */ SELECT 1 for update", True),
        ("with gone as (delete from a returning *) select * from gone", True),
        ("with gone as (delete from a returning *) insert into b select * from gone", False),
        ("insert into a values ('returning') -- returning", False),
        ("update a set b = :returning", False),
        ("select * into b from a", False),
    ],
)
def test_which_statements_give_rows(statement, expected):
    assert gives_rows(statement) is expected


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:p@127.0.0.1/d?port=s3cret",
        "sqlite:///a.db?timeout=s3cret",
        "mysql://u@127.0.0.1/d?charset=s3cret",
    ],
)
async def test_an_option_at_fault_is_not_quoted_even_in_a_traceback(url):
    message = await first_failure(seen := Recorder({"login/url": url}), source(query="select 1"))
    assert "in urlSecret" in message
    assert "s3cret" not in "".join(traceback.format_exception(seen.failures[0]))


async def test_a_password_may_hold_any_character(db):
    if db.kind == "sqlite":
        pytest.skip("SQLite has no login")
    change = {"postgresql": "alter role current_user password '{}'", "mysql": "set password = password('{}')"}[db.kind]
    with closing(db.connect()) as connection, closing(connection.cursor()) as cursor:
        cursor.execute(change.format(odd := "é€ @/#?"))
        try:
            async with trigger(db, "select 1 as one", url=db.url(odd)) as performer:
                assert (await performer.perform(firing_of())).value["rowCount"] == 1
        finally:
            cursor.execute(change.format(PASSWORD))


async def test_a_result_with_no_end_is_read_only_as_far_as_the_limit(db):
    endless = {
        "postgresql": "select generate_series(1, 9000000000) as i",
        "mysql": "select seq from seq_1_to_9000000000",
        "sqlite": "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n",
    }
    assert "over 5 rows" in await first_failure(recorder(db), source(query=endless[db.kind], maxItems=5))


WRITES = {
    "postgresql": [
        "insert into orders (id, note) values (1, 'n') returning id, {huge} as x;",
        "with a as (select 1 as id) insert into orders (id) select id from a returning id, {huge} as x",
        "WITH RECURSIVE a(id) AS (insert into orders (id) values (1) returning id) select id, {huge} as x from a",
        "with a as (insert into orders (id) values (1) returning id) (select id, {huge} as x from a) -- the end",
        "with a as (insert into orders (id) values (1) returning id), b as (select 2) values (1, {huge})",
        "select 1 as id, {huge} as x from pg_am limit 1 for update",
        "values (1, {huge})",
    ],
    "mysql": ["insert into orders (id) values (1) returning id, {huge} as x", "(select 1 as id, {huge} as x)"],
    "sqlite": ["insert into orders (id) values (1) returning id, {huge} as x", "values (1, {huge})"],
}


async def test_a_huge_row_from_the_trigger_is_refused_and_nothing_is_written(db, monkeypatch):
    monkeypatch.setattr("tocsin.clients.databases.rows.LARGEST_ROW", 50_000)
    monkeypatch.setattr("tocsin.clients.databases.sql.LARGEST_ROW", 50_000)
    huge = "hex(zeroblob(50000))" if db.kind == "sqlite" else "repeat('x', 100000)"
    for statement in WRITES[db.kind]:
        db.run("delete from orders")
        async with trigger(db, statement.format(huge=huge)) as performer:
            assert re.search("row is too large|too big", str(await failure_of(performer.perform(firing_of())))), (
                statement
            )
        assert db.run("select id from orders") == []
        async with trigger(db, statement.format(huge="'small'")) as performer:
            [row] = (await performer.perform(firing_of())).value["rows"]
        assert list(row.values()) == [1, "small"]
        assert len(db.run("select id from orders")) == ("insert" in statement)


@pytest.mark.parametrize("shape", ["{}", "({})", "with a as (select 1) {}"])
async def test_large_rows_after_a_small_one_are_not_held_together(db, shape):
    if shape == "({})" and db.kind == "sqlite":
        shape = "select * from ({})"
    insert(db, *range(60))
    large = "hex(zeroblob(500000 * min(id, 1)))" if db.kind == "sqlite" else "repeat('x', 1000000 * least(id, 1))"
    async with trigger(db, shape.format(f"select {large} as x from orders order by id")) as performer:
        await performer.perform(firing_of())
        tracemalloc.start()
        try:
            result = await performer.perform(firing_of())
            assert tracemalloc.get_traced_memory()[1] < 15 << 20
        finally:
            tracemalloc.stop()
    assert result.value == {"rowCount": 60}


@pytest.mark.parametrize(
    ("ending", "misses_rows"),
    [
        ("order by id limit 9", False),
        ("order by o.id asc, total desc fetch first 9 rows only", False),
        ("order by id desc", False),
        ("ORDER BY id DESC LIMIT 9", True),
        ("limit 9", True),
    ],
)
def test_a_limit_that_would_take_the_cursor_past_rows_is_warned_of(ending, misses_rows):
    fields = {"urlSecret": {"name": "db", "key": "url"}, "cursor": {"column": "id", "start": 0}}
    query = f"select * from o where id > :cursor {ending}"
    assert ("limit leaves out" in faults_in({"sql": {"rows": fields | {"query": query}}})) == misses_rows
