"""Every format of the embedded file opens whole, and one that cannot be opened is left alone."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from tests.support.tocsin import Tocsin

SAMPLES = sorted((Path(__file__).parent / "data").glob("format-*"))


def lay_out(rig, sample):
    (rig.folder / "state").mkdir()
    file = Path(shutil.copy(sample / "bus.sqlite", rig.folder / "state"))
    return file, yaml.safe_load((sample / "sensor.yaml").read_text().replace("SINK", rig.sink.url))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_sample_opens_whole(embedded_rig, sample):
    rig = embedded_rig
    _, sensor = lay_out(rig, sample)
    tocsin = rig.start(rig.source(), sensor)
    assert rig.bodies(1, "/patient")[0]["body"] == {"v": 90}
    kept = json.loads(tocsin.ask("failed", "list", "--output", "jsonl").stdout)
    assert (kept["trigger"], kept["events"]["hot"]["data"]["alert"]["state"]) == ("alert", "raised")
    rig.send("b", 20)
    assert rig.bodies(1, "/pair")[0]["body"] == {"v": 90}
    assert rig.bodies(1, "/alert")[0]["alert"]["state"] == "cleared"


def execute(statement):
    def spoil(file):
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(statement)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (execute("PRAGMA user_version = 99"), "format version 99"),
        (execute("PRAGMA application_id = 1"), "not a file of Tocsin's"),
        (lambda file: file.write_bytes(b"not a database at all" * 100), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:-8192]), "damaged"),
    ],
    ids=["newer", "another program's", "overwritten", "cut short"],
)
def test_a_newer_or_damaged_file_is_refused_and_left_untouched(embedded_rig, spoil, said):
    file, sensor = lay_out(embedded_rig, SAMPLES[-1])
    spoil(file)
    before = file.read_bytes()
    done = Tocsin(embedded_rig.folder, sensor).run_to_its_end()
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert file.read_bytes() == before
