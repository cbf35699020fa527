import subprocess
import sys
from collections import Counter

import pytest

from eqsat.codegen import pipeline as backend
from eqsat.optimizer import pipeline as optimizer


@pytest.fixture
def work(monkeypatch):
    """Counts the runs of the optimizer and of the code generator."""
    counts = Counter()

    def count(stage, owner, name):
        original = getattr(owner, name)

        def counted(*arguments, **named):
            counts[stage] += 1
            return original(*arguments, **named)

        monkeypatch.setattr(owner, name, counted)

    count("optimized", optimizer, "optimize_module")
    count("compiled", backend, "build")
    return counts


@pytest.fixture
def python(tmp_path):
    """Runs code in a new process that cannot import `without`, and gives what it prints."""

    def run(code, without=()):
        prelude = f"import sys; sys.modules.update(dict.fromkeys({without!r}))\n"
        command = [sys.executable, "-c", f"{prelude}import eqsat, numpy as np\n{code}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
