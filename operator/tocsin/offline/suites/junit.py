"""Test results in JUnit's XML, which CI systems show."""

import itertools
from collections.abc import Sequence
from xml.etree import ElementTree

from tocsin.core.printable import printable
from tocsin.offline.suites.runner import Result


def _totals(results: Sequence[Result]) -> dict[str, str]:
    errors = sum(result.broken for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(sum(bool(result.report) for result in results) - errors),
        "errors": str(errors),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def junit_xml(results: Sequence[Result]) -> bytes:
    root = ElementTree.Element("testsuites", _totals(results), name="tocsin")
    for file, group in itertools.groupby(results, key=lambda result: printable(result.file)):
        own = list(group)
        suite = ElementTree.SubElement(root, "testsuite", _totals(own), name=file)
        for result in own:
            attributes = {"name": printable(result.name), "classname": file, "time": f"{result.seconds:.3f}"}
            case = ElementTree.SubElement(suite, "testcase", attributes)
            # XML cannot hold control characters, even escaped.
            if lines := [printable(line) for entry in result.report for line in entry.split("\n")]:
                outcome = ElementTree.SubElement(case, "error" if result.broken else "failure", message=lines[0])
                outcome.text = "\n".join(lines)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
