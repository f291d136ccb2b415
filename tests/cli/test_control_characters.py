import json
import subprocess
import sys

import pytest

from tocsin.cli.printing import print_jsonl

NASTY = "é😀 \x1b[2J\r\n\x7f\x85\x9b\u202e\u2066\u2028\u200b\U000e0041"
LOG = """
import sys, structlog
from tocsin.runtime.telemetry.logs import configure
configure("info", as_json=sys.argv[1] == "json")
text = sys.stdin.buffer.read().decode()
structlog.get_logger().warning(text, key=text, keys=[text], **{text: 1})
"""


def test_jsonl_escapes_what_a_terminal_would_act_on_and_reads_back_the_same(capsys):
    print_jsonl([{NASTY: NASTY}])
    line = capsys.readouterr().out.removesuffix("\n")
    assert line.isprintable()
    assert "é😀" in line
    assert json.loads(line) == {NASTY: NASTY}


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_log_line_is_one_printable_line(form):
    done = subprocess.run([sys.executable, "-c", LOG, form], input=NASTY.encode(), capture_output=True, check=True)
    line = done.stderr.decode().removesuffix("\n")
    assert line.isprintable()
    assert line.count("[2J") == 4
