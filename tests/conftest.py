import sys
from pathlib import Path

import pytest
from hypothesis import settings

from reward_lens.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own ledger."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("REWARD_LENS_HOME", str(folder))
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `reward-lens` in an empty folder, and gives its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line):
        with pytest.raises(SystemExit) as left:
            main(line.split())
        return left.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that CI has no time for")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share a trained fixture go to one process."""
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="runs with --slow"))
        shared = item.path.parent.name == "calibration" and "finished" in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("finished" if shared else item.path.stem))
