import re
import runpy
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
from shared_data import ROOT, SHARED, needs_shared

import ogive


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_example(name):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def test_s_curve(run):
    assert run("s_curve.py").splitlines() == [
        "Best line: 42 of 60 (proven best: True)",
        "Maximum likelihood: 36 of 60 (separation: none)",
        "With a spline of x: 60 of 60 (separation: complete)",
    ]


@pytest.mark.parametrize("name", ["odds.py", "iris.py"])
def test_examples_make_the_pictures_of_the_manual(run, name, tmp_path):
    assert re.search(r"\d", run(name))
    made = {path.name for path in tmp_path.glob("*.png")}
    assert len(made) == 2 and made <= {path.name for path in (ROOT / "docs" / "figures").iterdir()}


@needs_shared
def test_breast_cancer_is_separable_although_a_default_fit_errs():
    data = pd.read_csv(SHARED / "reference" / "data" / "wdbc.csv")
    y = data.pop("diagnosis")
    line = ogive.best_line(data, y)
    assert line.exact and np.array_equal(data @ line.coef + line.intercept > 0, y == line.classes[1])
    with warnings.catch_warnings(action="ignore"):
        assert (sklearn.linear_model.LogisticRegression().fit(data, y).predict(data) != y).sum() > 20
