import pytest

from tests.support.commands import tocsin
from tests.support.servers import ROOT
from tocsin.resources.loading.manifests import load

FOLDERS = sorted(path for path in (ROOT / "examples").iterdir() if path.is_dir())
each_example = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@each_example
def test_an_example_is_valid_and_its_tests_pass(folder):
    done = tocsin("validate", "--strict", folder)
    assert done.status == 0, done.err
    if load([str(folder)]).sensors:
        done = tocsin("test", folder)
        assert done.status == 0, done.out + done.err


@each_example
def test_an_example_is_in_the_index(folder):
    assert f"({folder.name})" in (ROOT / "examples/README.md").read_text()
