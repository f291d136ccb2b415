"""Writes crds/, schemas/ and docs/reference/ from the models. With --check it only says what is stale."""

import argparse
import json
import sys
from pathlib import Path

import yaml
from reference_pages import reference_pages

from tocsin.offline.suites.suite import Suite
from tocsin.resources.loading.validation import KINDS
from tocsin.resources.models.base import VERSION
from tocsin.resources.schema.crds import crd, resource_schema
from tocsin.resources.schema.json_schema import PRESERVE, Schema, plain, structural

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("crds", "schemas", "docs/reference")
NOTICE = "Generated from the models by scripts/generate.py. Do not edit."


class _NoAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _crd_text(definition: Schema) -> str:
    # A field on one line: at these depths, indentation would otherwise be most of the file.
    text = yaml.dump(definition, Dumper=_NoAliases, sort_keys=False, width=10_000, default_flow_style=None)
    return f"# {NOTICE}\n{text}"


def _schema_text(schema: Schema) -> str:
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "$comment": NOTICE}
    return json.dumps(header | plain(schema), indent=1) + "\n"


def generated() -> dict[str, str]:
    files = {"schemas/sensor-test.json": _schema_text(structural(Suite))}
    for kind in KINDS:
        definition, schema = crd(kind), resource_schema(kind)
        schema["properties"]["metadata"][PRESERVE] = True
        files[f"crds/{definition['metadata']['name']}.yaml"] = _crd_text(definition)
        files[f"schemas/{kind.lower()}_{VERSION}.json"] = _schema_text(schema)
    return files | {f"docs/reference/{name}": f"<!-- {NOTICE} -->\n{text}" for name, text in reference_pages().items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a file is stale")
    parser.add_argument("--root", type=Path, default=ROOT, help="the folder to write under")
    options = parser.parse_args()
    wanted = {options.root / name: text for name, text in generated().items()}
    present = {path for folder in FOLDERS for path in (options.root / folder).rglob("*") if path.is_file()}
    stale = [
        path
        for path in sorted(present | set(wanted))
        if path not in present or path.read_text("utf-8") != wanted.get(path)
    ]
    for path in stale:
        name = path.relative_to(options.root)
        if options.check:
            print(f"{name} is stale: run python scripts/generate.py", file=sys.stderr)
        elif path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(wanted[path], "utf-8")
        else:
            path.unlink()
    return int(options.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
