"""JAX starts threads, which the tests of `fork` cannot have, so it gets processes of its own."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

import eqsat

needs_jax = pytest.mark.skipif(importlib.util.find_spec("jax") is None, reason="needs JAX")


@needs_jax
def test_the_cases_that_import_jax():
    command = [sys.executable, "-m", "pytest", "-q", "-Werror::DeprecationWarning"]
    command += sorted(Path(__file__).parent.glob("*_cases.py"))
    devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, env=os.environ | devices, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(eqsat.Error, match=r"pip install 'eqsat\[jax\]'"):
        eqsat.jit(abs)


def test_an_unknown_backend_is_refused():
    with pytest.raises(eqsat.Error, match="'native' or 'xla'"):
        eqsat.jit(abs, backend="gpu")
