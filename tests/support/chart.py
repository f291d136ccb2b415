"""The Helm chart, rendered."""

import json
import subprocess

import yaml

from tests.support.servers import ROOT, program

CHART = ROOT / "charts/tocsin"


def helm(*arguments, values=None, binary="helm", check=True):
    command = [program(binary), *map(str, arguments), *([] if values is None else ["--values", "-"])]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


def render(values=None, *flags, namespace="tocsin-system", binary="helm"):
    text = helm(
        "template", "tocsin", CHART, "--namespace", namespace, *flags, values=values or {}, binary=binary
    ).stdout
    return list(filter(None, yaml.load_all(text, yaml.CSafeLoader)))


def of_kind(documents, kind):
    return [document for document in documents if document["kind"] == kind]


def one(documents, kind):
    (document,) = of_kind(documents, kind)
    return document
