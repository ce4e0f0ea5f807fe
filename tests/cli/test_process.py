"""What only a real process shows."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from model_data import people

import ogive

COMMAND = [sys.executable, "-m", "ogive"]


def loaded_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ogive", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}, done.stdout


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(20_000).to_csv("data.csv", index=False)
    ogive.fit("y ~ age + site", people()).save("model.json")


@pytest.mark.parametrize("command", [(), ("fit",), ("predict",), ("evaluate",), ("export",), ("separable",)])
def test_help_has_examples_and_loads_no_numerical_library(command):
    modules, text = loaded_by(*command, "--help")
    assert "Examples:" in text and not modules & {"numpy", "pandas", "scipy", "numba", "pyarrow", "duckdb"}


def test_commands_load_only_what_they_need(folder):
    assert not loaded_by("predict", "model.json", "data.csv")[0] & {"numba", "scipy", "sklearn", "formulaic"}
    assert not loaded_by("fit", "data.csv", "--target", "y")[0] & {"sklearn", "formulaic", "scipy.stats"}


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_closed_pipe_ends_quietly(folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, command, "model.json", "data.csv"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupted_command_ends_quietly_and_leaves_the_old_output(folder):
    Path("scores.csv").write_text("old")
    arguments = [*COMMAND, "predict", "model.json", "-", "--out", "scores.csv"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(Path("data.csv").read_bytes())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        complaint = process.communicate()[1]
    assert process.returncode == 130 and b"Traceback" not in complaint
    assert Path("scores.csv").read_text() == "old"


def test_output_survives_an_ascii_terminal(folder):
    people().rename(columns={"age": "âge"}).to_csv("data.csv", index=False)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*COMMAND, "fit", "data.csv", "--target", "y"], capture_output=True, env=environment
    )
    assert done.returncode == 0 and b"\\xe2ge" in done.stdout and b"\\u2500" not in done.stdout
