"""Property tests are seeded and quick. `--hypothesis-profile=long` searches afresh, for longer."""

import shutil

import pytest
from hypothesis import HealthCheck, settings

import eqsat
from eqsat.cache import PROGRAMS, cache_folder

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), max_examples=1000, derandomize=False
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EQSAT_CACHE_DIR", str(folder := tmp_path_factory.mktemp("cache")))
        # A file in place of the folder of whole builds: no test, nor a process that it starts,
        # gets a result without the work. Tests of that cache use `build_cache`.
        (folder / PROGRAMS).touch()
        yield


@pytest.fixture
def build_cache(tmp_path, monkeypatch):
    """A cache that keeps whole builds too, and has none yet. Gives the folder of those."""
    folder = tmp_path / "cache"
    shutil.copytree(cache_folder(), folder, ignore=shutil.ignore_patterns(PROGRAMS))
    monkeypatch.setenv("EQSAT_CACHE_DIR", str(folder))
    return folder / PROGRAMS


@pytest.fixture
def rules(tmp_path):
    """Loads rules from text, by way of a file named my.rules."""

    def load(text):
        (path := tmp_path / "my.rules").write_text(text)
        return eqsat.load_rules(path)

    return load
