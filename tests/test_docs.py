"""The manual's examples run as a reader would run them: a page at a time, in order, in an empty folder.

A block after the line `<!-- not run -->` is skipped, and one after `<!-- file: NAME -->` is saved under that name.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (not run|file: \S+) -->\n+)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def steps_of(page):
    blocks = BLOCK.findall(page.read_text())
    return [
        (mark, kind, code) for mark, kind, code in blocks if mark != "not run" and (mark or kind in ("sh", "python"))
    ]


@pytest.mark.parametrize("page", list(filter(steps_of, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(ROOT / "jobs", "jobs")
    names = {}
    for mark, kind, code in steps_of(page):
        if mark:
            Path(mark.removeprefix("file: ")).write_text(code)
        elif kind == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in filter(None, code.replace("\\\n", " ").splitlines()):
                run_line(line)


def run_line(line):
    """A plain dwpz command runs in this process, which has already imported and compiled what it needs."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    program, *arguments = list(words) or ["true"]
    if program == "dwpz" and not {"|", ">", "<", "&&", ";"} & set(arguments):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
    else:
        done = subprocess.run(["bash", "-e", "-c", line], capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in LINK.findall(BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        assert not anchor or anchor in anchors_of(target), f"{page.name} links to {path}#{anchor}"


@pytest.fixture(scope="module")
def example_folder(made_once):
    def make(folder):
        dwpz.synth(folder / "data", users=150, items=100, ratings=4000)
        dwpz.synth(folder / "shop", users=150, items=100, ratings=4000, shop=True)
        dwpz.ingest(folder / "data/ratings.csv", folder / "data/items.csv", store=folder / "store")
        dwpz.fit(folder / "store")

    return made_once("examples", make)


@pytest.mark.parametrize("name", dwpz.__all__)
def test_a_public_name_has_an_example_that_runs(name, example_folder, copy_of, monkeypatch):
    monkeypatch.chdir(copy_of(example_folder))
    tests = [test for test in doctest.DocTestFinder().find(getattr(dwpz, name), globs={"dwpz": dwpz}) if test.examples]
    assert tests
    for test in tests:
        assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test).failed
