import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from model_data import people, repeated
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import ogive
from ogive.engine import own_threads
from ogive.model.validation import optimism
from ogive.model.validation.resampling import as_observations, draw_cells


def resamples_of(model, count, seed=0):
    training = model.training("")
    return np.concatenate(
        [draw_cells(training.observations, *each) for each in optimism.plan(training, count, seed)]
    )


def measures(y, chances):
    if chances.ndim == 1:
        return np.array([roc_auc_score(y, chances), np.mean((y - chances) ** 2)])
    brier = np.sum((np.eye(chances.shape[1])[y] - chances) ** 2, axis=1).mean()
    return np.array([roc_auc_score(y, chances, multi_class="ovr"), brier])


@pytest.mark.parametrize("outcome", ["y", "kind"])
@pytest.mark.parametrize("columns", [["age", "dose", "site"], ["sex", "site"]], ids=["numbers", "ties"])
def test_equals_a_loop_over_statsmodels(outcome, columns):
    data = people(300)
    model = ogive.fit(f"{outcome} ~ {' + '.join(columns)}", data)
    X = pd.get_dummies(data[columns], drop_first=True).assign(one=1).to_numpy(float)
    y, peer, gaps = pd.factorize(data[outcome], sort=True)[0], sm.Logit if outcome == "y" else sm.MNLogit, []
    for counts in resamples_of(model, 12, seed=3):
        rows = np.repeat(np.arange(len(y)), counts[:, 0].astype(int))
        chances = peer(y[rows], X[rows]).fit(disp=0).predict(X).round(12)
        gaps.append(measures(y[rows], chances[rows]) - measures(y, chances))
    apparent = measures(y, peer(y, X).fit(disp=0).predict(X).round(12))
    found = model.validate(12, seed=3)
    np.testing.assert_allclose(found.optimism.table["apparent"], apparent, atol=1e-7)
    # One swapped pair of rows in one resample moves the mean by 4e-6.
    np.testing.assert_allclose([found.auc, found.brier], apparent - np.mean(gaps, axis=0), atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ age + sex", {"weights": "grade"}),
        ("y ~ age + sex", {"weights": "dose", "offset": "shift"}),
        ("y ~ age + sex", {"trials": "grade"}),
        ("share ~ age - 1", {}),
        ("y ~ age + sex", {"cluster": "family"}),
        ("y ~ age + twice + rare", {}),
        ("kind ~ age + rare", {"method": "mle"}),
    ],
)
def test_batches_agree_with_one_fit_at_a_time(formula, options, monkeypatch):
    data = people(200).eval("twice = 2 * age").eval("shift = dose / 10").eval("share = y * 0.7 + 0.1")
    data["family"], data["rare"] = data.index // 5, data.groupby(["y", "kind"]).cumcount() < 1
    training = ogive.fit(formula, data, **options).training("")
    together = optimism.estimate_optimism(training, 30, 0)
    monkeypatch.setattr(optimism, "_batch_of", lambda fitted: None)
    alone = optimism.estimate_optimism(training, 30, 0)
    pd.testing.assert_frame_equal(together.table, alone.table, atol=1e-5, rtol=0)
    assert together.n_separated == alone.n_separated
    assert (together.n_separated > 0) == ("rare" in formula)


@pytest.mark.parametrize("method", ["auto", "mle"])
def test_separated_resamples_are_counted_and_used(method):
    x = np.arange(30.0)
    y = (x >= 15).astype(int)
    y[[14, 15]] = 1, 0
    model = ogive.fit("y ~ x", {"x": x, "y": y}, method=method)
    drawn = resamples_of(model, 40)[:, :, 0] > 0
    expected = sum(x[rows & (y == 0)].max() < x[rows & (y == 1)].min() for rows in drawn)
    found = model.validate(40)
    assert (found.optimism.n_separated, found.optimism.n_skipped) == (expected, 0)
    assert 0.95 < found.auc <= 1 and found.optimism.table["apparent"]["brier"] < found.brier < 0.1


def test_resamples_without_an_event_are_left_out():
    data = pd.DataFrame({"x": np.arange(20.0), "y": np.isin(np.arange(20), [5, 12]).astype(int)})
    model = ogive.fit("y ~ x", data)
    found = model.validate(60)
    assert found.optimism.n_skipped == (resamples_of(model, 60)[:, [5, 12]].sum(axis=(1, 2)) == 0).sum() > 0
    assert np.isfinite(found.auc) and "were left out" in " ".join(str(found).split())


def test_correction_removes_most_of_the_bias():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 15))
    data = pd.DataFrame(X).add_prefix("x").assign(y=(rng.random(len(X)) < expit(X[:, 0])).astype(int))
    errors = []
    for start in range(0, 8000, 200):
        model = ogive.fit("y ~ .", data[start : start + 200])
        truth, found = model.evaluate(data[8000:]), optimism.estimate_optimism(model.training(""), 50, 0)
        errors.append(found.table[["apparent", "corrected"]].sub([truth.auc, truth.brier], axis=0))
    bias = (sum(errors) / len(errors)).abs()
    assert (bias["corrected"] < bias["apparent"] / 2).all()


def test_the_seed_decides_and_the_threads_do_not():
    model = ogive.fit("y ~ age + site", people())
    with own_threads(1):
        single = model.validate(seed=1).auc
    assert single == model.validate(seed=1).auc != model.validate(seed=2).auc


def test_weights_resample_individuals():
    counts = people(120).assign(n=lambda data: 3 * data["grade"])
    weighted = ogive.fit("y ~ age + dose + site", counts, weights="n").validate(2000).optimism.table
    plain = ogive.fit("y ~ age + dose + site", repeated(counts, "n")).validate(2000).optimism.table
    # Four standard errors of the difference. Drawing rows would give six times the optimism.
    pd.testing.assert_frame_equal(weighted, plain, atol=0.0025, rtol=0)


def test_clusters_and_copies_stay_together():
    data = people(60).assign(family=np.arange(60) // 3)
    drawn = resamples_of(ogive.fit("y ~ age", data, cluster="family"), 5).reshape(5, 20, 3)
    assert not np.ptp(drawn, axis=2).any() and np.ptp(drawn)
    lasso = ogive.fit("y ~ age + dose", data, method="lasso")
    resample = as_observations(lasso.training("").observations, resamples_of(lasso, 1)[0])
    assert len(set(resample.clusters)) == 60
    assert 0 < lasso.validate(3).brier < 0.5


def test_refusals(tmp_path):
    model = ogive.fit("y ~ age", people())
    for options in ({"resamples": 0}, {"resamples": 2.5}, {"seed": -1}):
        with pytest.raises(ogive.ModelError, match="whole number"):
            model.validate(**options)
    model.save(tmp_path / "model.json")
    with pytest.raises(ogive.ModelError, match="training rows"):
        ogive.load(tmp_path / "model.json").validate()
