"""Past each limit there is a clear refusal, before much time or memory is spent."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("The caps need Linux.", allow_module_level=True)

from crossing import oversized

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    # Each thread reserves address space, which the cap would count.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command, folder = [sys.executable, oversized.__file__], tmp_path_factory.mktemp("oversized")
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", oversized.CALLS)
def test_the_refusal_names_the_limit_that_the_manual_gives(run, name):
    messages = dict(map(json.loads, run.stdout.splitlines()))
    assert name in messages, run.stderr
    figure = rf"(?<![\d,]){oversized.CALLS[name][0]}(?!,?\d)"
    assert re.search(figure, messages[name]), messages[name]
    assert re.search(figure, PAGE)
