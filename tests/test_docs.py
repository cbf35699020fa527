"""The manual's examples run, its links lead somewhere, and its tables are complete."""

import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import manual
import pytest

import eqsat
from eqsat.cli import main
from eqsat.comparison.results import Row
from eqsat.dsl.functions import FUNCTIONS
from eqsat.dsl.terms import FAMILIES
from eqsat.extract.choices import COST_MODELS
from eqsat.extract.extractors import METHODS
from eqsat.ir.types import DType
from eqsat.optimizer.budget import StopReason
from eqsat.optimizer.report import Report

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_examples(page, folder):
    """In a process of its own, as a reader would: JAX must not be imported into this one."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    command = [sys.executable, manual.__file__, page]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(manual.runnable_blocks(page))], ids=lambda p: p.name
)
def test_examples_print_what_the_page_shows(page, tmp_path):
    done = run_examples(page, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "block", ["pycon\n>>> 1 + 1\n3", "console\n$ echo 2\n3", "console\n$ false"]
)
def test_a_wrong_example_fails(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    assert "AssertionError" in run_examples(page, tmp_path).stderr


@each_page
def test_no_code_escapes_the_tests(page):
    """`sh` is for the targets of make, which CI runs; `text` is no code."""
    for language, _, text in manual.BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            for line in text.splitlines():
                target = re.fullmatch(r"make ([\w-]+) *(#.*)?", line)[1]
                assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        elif language not in manual.FILES | manual.RUNNABLE:
            assert language in ("text", "") and not re.search(r"^(\$|>>>) ", text, re.M)


def prose(page):
    return manual.BLOCK.sub("", page.read_text("utf-8"))


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", prose(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


@each_page
def test_the_files_that_a_page_names_exist(page):
    folders = "eqsat|extract|rules|examples|benchmarks|tests|docs"
    paths = re.findall(rf"`((?:{folders})/[\w./]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def undocumented(names, *pages):
    text = "".join(prose(ROOT / "docs" / page) for page in pages)
    code = " ".join(re.findall(r"`([^`\n]+)`", text))
    return [name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", code)]


def public_fields(record):
    return [field.name for field in fields(record) if not field.name.startswith("_")]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("python.md", [*eqsat.__all__, *public_fields(Report)]),
        ("limits.md", [*StopReason, *public_fields(eqsat.Limits)]),
        ("rules.md", [*FAMILIES]),
        ("library.md", [*FUNCTIONS, *(path.name for path in ROOT.glob("rules/*/*.rules"))]),
        ("stablehlo.md", [*map(str, DType)]),
        ("cost-models.md", [*COST_MODELS]),
        ("extraction.md", [*METHODS]),
        ("compare.md", public_fields(Row)),
    ],
)
def test_the_manual_names_everything(page, names):
    assert undocumented(names, page) == []


@pytest.mark.parametrize(
    ("command", "pages"),
    [
        ("opt", ["command-line.md"]),
        ("run", ["command-line.md"]),
        ("compile", ["command-line.md"]),
        ("explain", ["command-line.md"]),
        ("compare", ["command-line.md", "compare.md"]),
        ("extract", ["extraction.md"]),
        ("rules", ["rules.md", "proofs.md"]),
    ],
)
def test_the_manual_names_every_option(command, pages, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"^  (?:-\w(?: \w+)?, )?(--[a-z-]+)", capsys.readouterr().out, re.M))
    assert len(options) > 1 and undocumented(options, *pages) == ["--help"]
