import pytest
from model_data import people
from typer.testing import CliRunner

from ogive.cli import app


@pytest.fixture
def ogive_command(tmp_path, monkeypatch):
    """Runs a command line in a folder that holds data.csv, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    data = people().drop(columns="kind")
    data.insert(0, "customer", [f"C{number:05}" for number in data.index])
    data.to_csv("data.csv", index=False)

    def run(*arguments, code=0, input=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return result

    return run
