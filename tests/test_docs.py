"""Runs the examples in the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shared_data import ROOT

import ogive

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    """(language, code) for each Python block, and for each `ogive` command of a shell block."""
    for language, code in re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text("utf-8")):
        if language == "python":
            yield language, code
        else:
            yield from ((language, line) for line in re.findall(r"(?m)^ogive .*", code.replace("\\\n", "")))


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            done = subprocess.run(code, shell=True, capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"(?m)^\.\. auto\w+:: ogive\.(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert set(ogive.__all__) - set(listed) == set()
