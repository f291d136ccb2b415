"""The tutorial's commands and files, as they stand in the page. tests/e2e runs its last part."""

import os
import sys
from pathlib import Path

from tests.support.ports import free_port
from tests.support.tutorial import LOCAL, Reader, shows


def test_the_tutorial_does_what_it_says(tmp_path):
    console = f"127.0.0.1:{free_port()}"
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "NO_PROXY": "localhost",
        "TOCSIN_CONSOLE": console,
        "TOCSIN_LISTEN": f"127.0.0.1:{free_port()}",
        "TOCSIN_LOG_FORMAT": "text",
        "TOCSIN_BROWSER": "false",
    }
    with Reader(tmp_path, env, {"127.0.0.1:7778": console}) as reader:
        reader.follow(LOCAL)


def test_output_that_differs_from_the_page_is_noticed():
    assert shows("12:00 fired   key=web-1\nok", "... fired key=web-1\n\nok")
    assert not shows("12:00 fired key=web-2\nok", "... fired key=web-1\nok")
