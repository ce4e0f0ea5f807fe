import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model_data import people
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ogive
from ogive import ModelError

VERSION_1 = Path(__file__).with_name("model_version_1.json")
CASES = [
    ("y ~ bs(age, df=4) * sex + np.log(dose) + C(grade, contr.sum) + I(site == 'east')", {"threshold": 0.3}),
    ("smoker ~ scale(age) + site", {"method": "firth", "flic": True, "offset": "dose"}),
    ("kind ~ poly(age, 2) + site + I(2 * age)", {"weights": "grade"}),
    ("kind ~ age + site", {"method": "lasso"}),
    ("kind ~ age + site", {"method": "ridge", "bounds": {"age": (0, None)}}),
    ("I(age > 50) ~ age2 + dose", {"method": "mle"}),
    ("y ~ age - 1", {"trials": "grade", "cluster": "site"}),
]


@pytest.mark.parametrize(("formula", "options"), CASES)
def test_a_loaded_model_is_the_same_model(formula, options, tmp_path):
    data = people().assign(age2=lambda d: d["age"] * 2)
    model = ogive.fit(formula, data, **options)
    model.save(tmp_path / "model.json")
    loaded = ogive.load(tmp_path / "model.json")
    assert_frame_equal(loaded.predictions(data), model.predictions(data), check_exact=True)
    assert_frame_equal(loaded.coefficients(), model.coefficients(), check_exact=True)
    assert repr(loaded) == repr(model) and loaded.classes == model.classes
    assert repr(loaded.evaluate(data)) == repr(model.evaluate(data))
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "model.json").read_text()


def test_a_file_holds_no_rows_and_says_what_needs_them(tmp_path):
    for n in (200, 20_000):
        ogive.fit("y ~ age + site", people(n)).save(tmp_path / f"{n}.json")
    assert (tmp_path / "20000.json").stat().st_size < 1.1 * (tmp_path / "200.json").stat().st_size
    loaded = ogive.load(tmp_path / "200.json")
    needs = (loaded.term_tests, loaded.marginal_effects, loaded.influence, loaded.cross_validate)
    for ask in (*needs, lambda: loaded.separation, lambda: loaded.coefficients(interval="profile")):
        with pytest.raises(ModelError, match="training rows"):
            ask()


def test_a_firth_model_saved_without_profiles_gives_wald_tables(tmp_path, monkeypatch):
    monkeypatch.setattr("ogive.model.model._QUICK_PROFILE", 0)
    model = ogive.fit("y ~ age", people(), method="firth")
    model.save(tmp_path / "model.json")
    with pytest.warns(UserWarning, match="Wald figures"):
        assert_frame_equal(
            ogive.load(tmp_path / "model.json").coefficients(), model.coefficients(interval="wald")
        )


def test_a_version_1_file_still_loads():
    """The file holds `y ~ bs(age, df=4) + sex * np.log(dose) + site`, fitted to `people()`."""
    import statsmodels.formula.api as smf

    data = people()
    expected = smf.logit("y ~ bs(age, df=4) + sex * np.log(dose) + site", data).fit(disp=0)
    model = ogive.load(VERSION_1)
    assert_allclose(model.predict_proba(data)[1], expected.predict(), rtol=1e-7)
    assert_allclose(np.sort(model.coefficients()["std_error"]), np.sort(expected.bse), rtol=1e-6)


def test_code_is_refused_when_saving(tmp_path):
    model = ogive.fit("y ~ np.tanh(dose)", people())
    for write in (lambda: model.save(tmp_path / "model.json"), model.to_sql):
        with pytest.raises(ModelError, match=r"np\.tanh\(dose\)"):
            write()
    assert not list(tmp_path.iterdir())


def test_whatever_is_saved_can_be_loaded(tmp_path):
    def model(count):
        return ogive.fit(f"y ~ I({' + '.join(['age'] * count)})", people())

    model(51).save(tmp_path / "model.json")
    assert repr(ogive.load(tmp_path / "model.json")) == repr(model(51))
    with pytest.raises(ModelError, match="nests"):
        model(52).save(tmp_path / "model.json")


def test_text_in_a_file_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    content = json.loads(VERSION_1.read_text().replace('"dose"', json.dumps(code)))
    content["formula"] = content["schema"]["factors"][0]["name"] = code
    (tmp_path / "model.json").write_text(json.dumps(content))
    assert ogive.load(tmp_path / "model.json").predict(people().rename(columns={"dose": code})).notna().all()
    for expression in ({"code": code, "columns": [], "scope": {}}, {"function": "eval", "arguments": []}):
        content["schema"]["factors"][0]["expression"] = expression
        (tmp_path / "model.json").write_text(json.dumps(content))
        with pytest.raises(ModelError, match="not allowed"):
            ogive.load(tmp_path / "model.json")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "age,y\n1,0\n", "not an ogive model"),
        (lambda text: '{"a": 1}', "not an ogive model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer"),
        (lambda text: text.replace('"threshold": 0.5', '"threshold": NaN'), "threshold"),
        (lambda text: text.replace('"coefficients": [', '"coefficients": [[1.0],'), "not match"),
        (lambda text: text.replace('"covariance": [', '"covariance": [1.0,'), "covariance"),
    ],
)
def test_a_bad_file_is_explained(edit, message, tmp_path):
    (tmp_path / "model.json").write_text(edit(VERSION_1.read_text()))
    with pytest.raises(ModelError, match=message):
        ogive.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    "rewritten",
    [
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
        lambda text: re.sub(r"\.0\b", "", text).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_another_spelling_of_the_same_json_is_the_same_model(rewritten, tmp_path):
    data, path = people().replace({"east": "öst"}), tmp_path / "model.json"
    model = ogive.fit("y ~ bs(age, df=4) + I(2 * dose) + site", data)
    model.save(path)
    path.write_bytes(rewritten(path.read_text("utf-8")))
    assert_frame_equal(ogive.load(path).predictions(data), model.predictions(data), check_exact=True)


def test_an_edited_file_loads_only_without_its_checksum(tmp_path):
    ogive.load(VERSION_1).save(path := tmp_path / "model.json")
    content = json.loads(path.read_text()) | {"threshold": 0.2}
    path.write_text(json.dumps(content))
    with pytest.raises(ModelError, match="has changed since it was saved"):
        ogive.load(path)
    del content["checksum"]
    path.write_text(json.dumps(content))
    assert ogive.load(path).threshold == 0.2


@pytest.mark.parametrize("part", ["estimates", "statistics"])
def test_a_model_that_could_not_be_loaded_is_not_saved(part, tmp_path):
    record = ogive.load(VERSION_1).record
    change = {"loglik": -np.inf} if part == "statistics" else {"finite": record.estimates.finite * np.nan}
    model = ogive.Model(replace(record, **{part: replace(getattr(record, part), **change)}), None)
    with pytest.raises(ModelError, match="not a finite number"):
        model.save(tmp_path / "model.json")


def test_saving_never_overwrites_the_training_file(tmp_path):
    people().to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(ValueError, match="overwrite"):
        ogive.fit("y ~ age", tmp_path / "data.csv").save(tmp_path / "data.csv")
    assert len(pd.read_csv(tmp_path / "data.csv")) == 400
