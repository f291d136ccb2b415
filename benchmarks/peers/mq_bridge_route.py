"""One work as an mq-bridge route, all in its Rust core: python mq_bridge_route.py filter|call|alert BUS SINK"""

import sys

from mq_bridge import Route

work, bus, sink = sys.argv[1:]
# Its state is kept in memory and written behind to SQLite, which is its quickest durable way.
ALERT = {
    "store": "sqlite://alerts.db?mode=rwc",
    "consistency": "single_writer",
    "key": "${payload:data.body.k}",
    "expression": "{open: data.body.v > 98}",
    "emit": "previous",
    "into": "before",
}
STEPS = {
    "call": [{"transform": {"mapping": {"a": "$.data.body.n"}}}],
    "filter": [{"filter": "data.body.v > 98"}, {"transform": {"mapping": {"a": "$.data.body.n"}}}],
    "alert": [
        {"aggregate": ALERT},
        {"filter": "data.body.v > 98 and (before == null or before.open == false)"},
        {"transform": {"mapping": {"hot": "$.data.body.n"}}},
    ],
}
source = {"nats": {"url": bus, "stream": "default", "subject": "default.src.a"}, "middlewares": STEPS[work][::-1]}
Route.from_config({"input": source, "output": {"http": {"url": sink, "batch_concurrency": 64}}}).run()
