import html
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from model_data import people
from shared_data import ROOT

import ogive
from ogive.report import page, pictures
from ogive.tables import TableError


@pytest.fixture
def findings(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "_drawn", lambda draw, size: "")
    monkeypatch.setattr(page, "_RESAMPLES", 2)

    def read(model):
        model.report(tmp_path / "report.html")
        opening = (tmp_path / "report.html").read_text("utf-8").split("<section")[1]
        return html.unescape(re.sub("<[^>]*>", " ", opening))

    return read


def stated(text, change):
    numbers = re.search(
        change + r" multiplies the odds of .*? by (\S+) \(95% interval (\S+) to (\S+)\)", text
    )
    return [float(number) for number in numbers.groups()]


def test_findings_state_the_effects_as_odds(findings):
    data = people(1500)
    model, peer = ogive.fit("y ~ age + sex", data), smf.logit("y ~ age + sex", data).fit(disp=0)
    text, table = findings(model), np.column_stack((peer.params, peer.conf_int()))
    np.testing.assert_allclose(
        stated(text, 'Changing sex from "female" to "male"'), np.exp(table[1]), rtol=5e-3
    )
    np.testing.assert_allclose(stated(text, "Raising age by 20"), np.exp(20 * table[2]), rtol=5e-3)
    for phrase in ("y = 1", "maximum likelihood", f"AUC {model.evaluate().auc:.3f}", "None of the checks"):
        assert phrase in text


def test_a_curved_effect_is_stated_between_two_values(findings):
    data = people(1500)
    text = findings(ogive.fit("y ~ log(dose)", data))
    start, end = map(float, re.search(r"Changing dose from (\S+) to (\S+)", text).groups())
    peer = smf.logit("y ~ np.log(dose)", data).fit(disp=0)
    expected = (end / start) ** np.column_stack((peer.params, peer.conf_int()))[1]
    np.testing.assert_allclose(stated(text, f"to {end:g}"), expected, rtol=5e-3)


def test_the_step_of_a_column_that_is_mostly_zero_ignores_its_outlier(findings):
    data = people(1500)
    data["gain"] = np.where(data.index % 10 == 0, 300.0 + 50 * data.y + data.index % 70, 0.0)
    data.loc[data.y.idxmax(), "gain"] = 90_000
    assert "Raising gain by 200 " in findings(ogive.fit("y ~ gain", data))


def test_worries(findings):
    data = people(600)
    data = data.assign(leak=data.y, bent=(data.age - 50).abs() > 15, gaps=data.dose.where(data.index % 4 > 0))
    assert "gives away the outcome, starting with leak" in findings(ogive.fit("y ~ leak + age", data))
    assert "without limit" in findings(ogive.fit("y ~ leak + age", data, method="mle"))
    text = findings(ogive.fit("bent ~ age + gaps", data))
    for phrase in ("25.0% of the rows", "not a straight line in age", "ns(age, df=", "not clearly better"):
        assert phrase in text
    assert "rarest class has" in findings(ogive.fit("y ~ age + dose + site + sex", data[:60]))
    assert "could not be judged" in findings(ogive.fit("y ~ x", {"x": [0, 1], "y": [0, 1]}, method="mle"))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ age + dose", {"trials": "grade"}),
        ("kind ~ age + sex", {"method": "elasticnet", "weights": "dose"}),
        ("y ~ age + constant + day", {"cluster": "site"}),
    ],
)
def test_every_kind_of_model_has_a_page(tmp_path, formula, options):
    data = people(150).assign(constant=1.0, day=pd.date_range("2020-01-01", periods=150))
    ogive.fit(formula, data, **options).report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert text.count("<img ") >= 4 and not re.search(r"https?:|\bnan\b", text)


def test_refusals_leave_files_alone(tmp_path):
    source, saved = tmp_path / "people.csv", tmp_path / "model.json"
    people().to_csv(source, index=False)
    model = ogive.fit("y ~ age", source)
    model.save(saved)
    with pytest.raises(TableError, match="would overwrite"):
        model.report(source)
    with pytest.raises(ogive.ModelError, match="training rows"):
        ogive.load(saved).report(tmp_path / "report.html")
    with pytest.raises(ogive.ModelError, match="this model's"):
        model.report(tmp_path / "report.html", ogive.fit("kind ~ age", source).evaluate())
    assert sorted(tmp_path.iterdir()) == [saved, source] and len(pd.read_csv(source)) == 400


def test_command(tmp_path):
    def run(*options):
        command = ["fit", ROOT / "examples" / "iris.csv", "--target", "species", "--C", "1", *options]
        return subprocess.run(
            [sys.executable, "-m", "ogive", *command], cwd=tmp_path, capture_output=True, text=True
        )

    assert "would overwrite" in run("--report", "same", "--out", "same").stderr
    assert run("--report", "iris.html", "--folds", "3").returncode == 0
    assert "3-fold cross-validation over rows" in (tmp_path / "iris.html").read_text("utf-8")


def test_nothing_else_loads_the_drawing_libraries():
    code = (
        "import sys, ogive, ogive.cli; ogive.LogisticRegression\n"
        f"ogive.fit('species ~ sepal_width', {str(ROOT / 'examples' / 'iris.csv')!r}).validate(2).summary()\n"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
