"""A fixed sample of the conformance programs, where ../shared has them, as native code."""

import random
from pathlib import Path

import pytest

import eqsat

SHARED = Path(__file__).resolve().parents[3] / "shared"
PROGRAMS = sorted((SHARED / "conformance").glob("*.mlir"))
SAMPLE = sorted(random.Random(0).sample(PROGRAMS, min(300, len(PROGRAMS))))


@pytest.mark.parametrize("path", SAMPLE, ids=[path.stem for path in SAMPLE])
def test_a_program_gives_its_known_answer(path, monkeypatch):
    monkeypatch.syspath_prepend(SHARED / "checks")
    from arrays import mismatch, read_case

    arguments, want = read_case(path.with_suffix(".npz"))
    assert not mismatch(eqsat.compile(eqsat.load(path), optimize=False)(*arguments), want)
