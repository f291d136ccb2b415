"""Rows a second from a PostgreSQL table to the bus, through the sql source and its cursor."""

from benchmarks.rig import cpu_seconds, rig, watch
from tests.support.databases import running_database
from tests.support.tocsin import Tocsin, manifest

_ORDERS = "select n as id, 'customer ' || n % 1000 as customer, (n / 100.0)::numeric(12, 2) as total, now() as placed"


def rows_to_bus(count=100_000):
    """The rate, and the microseconds of Tocsin's CPU for each row."""
    with running_database("postgresql") as db, rig() as parts:
        db.run(f"create table orders as {_ORDERS} from generate_series(1, {count}) n")
        db.run("alter table orders add primary key (id)")
        orders = {
            "urlSecret": {"name": "db", "key": "url"},
            "query": "select * from orders where id > :cursor order by id limit 1000",
            "cursor": {"column": "id", "start": 0},
        }
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"url": db.url()}}
        source = manifest("EventSource", "shop", sql={"orders": orders})
        with Tocsin(parts.folder, source, secret, bus=parts.bus.url) as tocsin:

            def sent():
                return tocsin.status("EventSource")["entries"][0]["sent"]

            started, cpu = watch(sent), cpu_seconds(tocsin)
            rows = count - sent()
            ended = watch(lambda: sent() == count, every=0.1)
            return rows / (ended - started), (cpu_seconds(tocsin) - cpu) / rows * 1e6
