import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_data import people, repeated
from numpy.testing import assert_allclose
from sklearn import metrics

import ogive
from ogive import ModelError, UnscoredRowsWarning
from ogive.model.data.splits import splits
from ogive.model.progress import watching


@pytest.mark.parametrize("outcome", ["y", "kind"])
def test_figures_match_scikit_learn(outcome):
    model, data = ogive.fit(f"{outcome} ~ sex + C(grade) + site", people()), people(seed=1)
    got, truth = model.evaluate(data), data[outcome]
    chances, guesses = model.predict_proba(data).to_numpy(), model.predict(data)
    chances = chances[:, 1] if outcome == "y" else chances
    assert_allclose(got.confusion, metrics.confusion_matrix(truth, guesses))
    expected = metrics.precision_recall_fscore_support(truth, guesses, zero_division=np.nan)
    assert_allclose(got.report.iloc[:, :4].T, expected)
    assert got.accuracy == pytest.approx(metrics.accuracy_score(truth, guesses))
    assert got.baseline_accuracy == pytest.approx(truth.value_counts(normalize=True).max())
    assert got.log_loss == pytest.approx(metrics.log_loss(truth, chances))
    assert got.brier == pytest.approx(metrics.brier_score_loss(truth, chances))
    assert got.auc == pytest.approx(metrics.roc_auc_score(truth, chances, multi_class="ovr"))


def test_delong_matches_its_definition_and_weights_equal_repeated_rows():
    data = people(80)
    model = ogive.fit("y ~ sex + site", data, weights="grade")
    rows = repeated(data, "grade")
    chance = model.predict_proba(rows)[1].to_numpy()
    wins = (np.sign(chance[rows["y"] == 1][:, None] - chance[rows["y"] == 0]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    for got in (model.evaluate(data), model.evaluate(rows.drop(columns="grade"))):
        assert_allclose([got.auc, got.auc_se, got.n], [wins.mean(), np.sqrt(variance), len(rows)])


def test_exactly_the_threshold_is_the_event_and_costs_move_it():
    even = pd.DataFrame({"y": ["no", "yes"] * 4})
    assert set(ogive.fit("y ~ 1", even).predict(even)) == {"yes"}
    data = people()
    model = ogive.fit("y ~ age", data, costs=(1, 3))
    assert model.threshold == 0.25 and model.with_threshold(0.7).threshold == 0.7
    assert (model.predict(data) == (model.predict_proba(data)[1] >= 0.25)).all()
    assert model.evaluate(data).confusion[1].sum() == model.predict(data).sum()
    with pytest.raises(ModelError, match="two classes"):
        ogive.fit("kind ~ age", data, threshold=0.3)


def test_rows_that_cannot_be_judged_are_counted():
    model, data = ogive.fit("kind ~ site", people()), people(50)
    data.loc[0, "site"], data.loc[1, "kind"] = "moon", None
    with pytest.warns(UnscoredRowsWarning, match="moon.*no value of 'kind'"):
        got = model.evaluate(data)
    assert (got.n, got.n_unscored) == (48, 2)
    with pytest.raises(ModelError, match="has the value 'z'"):
        model.evaluate(people().assign(kind="z"))


def observations(formula, data, **options):
    return ogive.fit(formula, data, C=1, **options).training("").observations


@given(seed=st.integers(0, 100), scale=st.sampled_from([0.3, 1, 2.5, 40, 1e10]), is_grouped=st.booleans())
def test_folds_share_out_every_individual_once(seed, scale, is_grouped):
    data = people(60).assign(w=lambda d: d["grade"] * scale, total=3)
    whole = observations(
        "grade ~ age" if is_grouped else "kind ~ age",
        data,
        weights="w",
        trials="total" if is_grouped else None,
    )
    parts = list(splits(whole, [0.2] * 5, seed))
    assert_allclose(sum(part.test.cells() for part in parts), whole.cells())
    for part in parts:
        assert_allclose(part.train.cells() + part.test.cells(), whole.cells())
        assert_allclose(
            part.test.class_totals(), whole.class_totals() / 5, rtol=0.35 if scale % 1 else 1e-3, atol=1
        )


def test_clusters_stay_together():
    data = people().assign(group=lambda d: d.index % 23)
    whole = observations("y ~ age", data, cluster="group")
    for shares in ([0.2] * 5, [0.3]):
        for part in splits(whole, shares, 0):
            assert not set(data["group"][part.train.weights > 0]) & set(data["group"][part.test.weights > 0])


@pytest.mark.parametrize("options", [{}, {"method": "ridge", "C": 0.05}])
def test_everything_is_learned_inside_each_split(options):
    data, formula = people(200), "y ~ bs(age, df=5) + scale(dose) + site"
    model = ogive.fit(formula, data, **options)
    expected = []
    for part in splits(model.training("").observations, [0.2] * 5, 3):
        refit = ogive.fit(formula, data[part.train.weights > 0], **options)
        expected.append(refit.predict_proba(data[part.test.weights > 0]))
    assert_allclose(model.cross_validate(seed=3).cases.probabilities, np.concatenate(expected), atol=1e-5)


def test_c_is_chosen_inside_each_split():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(80, 30))).assign(y=lambda d: d[0] + rng.normal(size=80) > 0)
    training = ogive.fit("y ~ .", data, method="lasso").training("")
    part = next(splits(training.observations, [0.25], 0))
    alone = ogive.fit("y ~ .", data[part.train.weights > 0], method="lasso")
    assert pytest.approx(alone.C) == training.refit(part.train).C != training.fitted.C


def test_rare_levels_and_classes_do_not_stop_cross_validation():
    data = people(100)
    data.loc[0, "site"], data.loc[1, "kind"] = "alone", "rare"
    got = ogive.fit("kind ~ C(site, reference='alone')", data).cross_validate()
    assert (got.n, got.n_unscored) == (98, 2)


def test_a_watcher_sees_each_fold():
    seen, model = [], ogive.fit("y ~ age", people())
    with watching(lambda task, done, total: seen.append((done, total))):
        model.cross_validate(folds=3)
    assert seen == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_the_way_of_splitting_is_stated_and_seeded():
    model = ogive.fit("y ~ age", people())
    assert "5-fold" in model.evaluate().how and model.cross_validate(folds=3).n == 400
    assert model.cross_validate(test_size=0.25).n == 100
    assert (
        model.cross_validate(seed=1).log_loss
        == model.cross_validate(seed=1).log_loss
        != model.evaluate().log_loss
    )
    assert "held-out 20%" in ogive.fit("y ~ age", people(50_000)).evaluate().how
