"""What parameters add to the CPU of a call."""

from dataclasses import replace
from statistics import median

from benchmarks.throughput import ALL, drain


def _reading(**source):
    return {"dependencyName": "a", **source}


def _with_parameters(bench):
    spec = ALL.spec(bench)
    trigger = spec["triggers"][0]
    trigger["template"]["http"]["url"] = bench.sink_url.rstrip("/") + "/"
    trigger["parameters"] = [
        {"src": _reading(dataKey="body.n"), "dest": "http.url", "operation": "append"},
        {"src": _reading(dataKey="body.k"), "dest": "http.headers.X-Key"},
    ]
    return spec


def _with_template(bench):
    spec = ALL.spec(bench)
    source = _reading(dataTemplate="{{ .Input.body.n | toString | trunc 7 | upper }}")
    spec["triggers"][0]["template"]["http"]["payload"].append({"src": source, "dest": "tag"})
    return spec


PARAMETERS = replace(ALL, title="A call with two parameters", spec=_with_parameters)
TEMPLATE = replace(
    ALL,
    title="A call with a sprig dataTemplate",
    spec=_with_template,
    calls=lambda count: [{"a": n, "tag": str(n)} for n in range(count)],
)


def parameters(runs):
    rounds = [[drain(work).cpu_micros for work in (ALL, PARAMETERS, TEMPLATE)] for _ in range(runs)]
    for index, work in enumerate((ALL, PARAMETERS, TEMPLATE)):
        cpu, ratio = median(cpus[index] for cpus in rounds), median(cpus[index] / cpus[0] for cpus in rounds)
        print(f"| {work.title} | {cpu:.0f} µs | {ratio:.2f} |")
