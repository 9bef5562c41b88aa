import importlib
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def _oracle(name):
    """Skips a test whose outside package is missing, except in CI, which must have them all."""
    return (
        importlib.import_module(name) if os.environ.get("TILE_REQUIRE_ORACLES") else pytest.importorskip(name)
    )


@pytest.fixture(scope="session")
def oracle():
    return _oracle


@pytest.fixture(scope="session")
def torch():
    return _oracle("torch")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def run_python(tmp_path):
    """Runs a script, given as text or as a path, in a process of its own. Gives what it printed."""

    def run(script, **environment):
        if isinstance(script, str):
            (tmp_path / "script.py").write_text(script)
            script = tmp_path / "script.py"
        env = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **environment}
        done = subprocess.run([sys.executable, script], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def fake_gpu(torch, monkeypatch):
    """CPU tensors pass for those of an H100, whose driver notes each launch and runs nothing."""
    yield from runpy.run_path(ROOT / "test/python/fake_gpu.py")["installed"](monkeypatch)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not _oracle("torch").cuda.is_available():
        pytest.skip("needs a GPU")
