"""Commands that end by themselves, run in this process, and small manifests to give them."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from tocsin.cli.main import main


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def tocsin(*arguments):
    out, err = io.StringIO(), io.StringIO()
    argv = patch.object(sys, "argv", ["tocsin", *map(str, arguments)])
    with argv, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main()
    return Finished(ended.value.code, out.getvalue(), err.getvalue())


def resource(kind, spec, name="demo"):
    return {"apiVersion": "tocsin.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def dependency(name, **more):
    return {"name": name, "eventSourceName": "src", "eventName": name, **more}


def log_trigger(name="go", **template):
    return {"template": {"name": name, "log": {}, **template}}


def sensor(name="demo", **spec):
    return resource("Sensor", {"dependencies": [dependency("a")], "triggers": [log_trigger()], **spec}, name)
