import shutil
import sys

import pytest

from tests.release import surface

_USERS_MODULES = ("mine", "edits", "wrapper")


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Only for reading. A test that writes takes `stored`."""
    folder = tmp_path_factory.mktemp("released")
    surface.unpack(folder)
    return folder


@pytest.fixture
def stored(released, tmp_path, monkeypatch, home):
    """Works in the folder of someone who used the release, with their ledger and their code."""
    shutil.copytree(released, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REWARD_LENS_HOME", str(tmp_path / "home"))
    monkeypatch.syspath_prepend(tmp_path / "code")
    # Other tests have a `mine` too.
    for name in _USERS_MODULES:
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield tmp_path
    for name in _USERS_MODULES:
        sys.modules.pop(name, None)
