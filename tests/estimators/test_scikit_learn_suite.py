import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_scikit_learns_own_tests_pass(tmp_path):
    """In a process of its own, since the plugin replaces scikit-learn's classes."""
    # Older suites take accuracy for the default score of cross-validation, where ogive differs on purpose.
    pytest.importorskip("sklearn", minversion="1.9")
    arguments = ["-q", "-p", "substitute_estimators", "--pyargs", "sklearn.linear_model.tests.test_logistic"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
