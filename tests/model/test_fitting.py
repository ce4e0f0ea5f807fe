import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_data import people, repeated
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from shared_data import ROOT
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import ogive
from ogive import ModelError, UnscoredRowsWarning
from ogive.engine import Settings
from ogive.model.estimation import feasibility, penalised, recipe


def estimates(model):
    return model.coefficients()["estimate"].to_numpy()


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (1, 2), (-1, 1), (2.5, 7.5)])
def test_the_event_is_the_later_value_unless_it_is_named(labels):
    data = people()
    expected = estimates(ogive.fit("y ~ age", data))
    data["y"] = np.array(labels)[data["y"]]
    model = ogive.fit("y ~ age", data)
    assert model.classes == labels and f"the event is y = {labels[1]}" in model.summary()
    assert set(model.predict(data)) == set(labels)
    assert_allclose(estimates(model), expected)
    for event in (labels[0], str(labels[0])):
        assert_allclose(estimates(ogive.fit("y ~ age", data, event=event)), -expected)


def test_one_class_of_several_can_be_the_event():
    data = people()
    model = ogive.fit("kind ~ age", data, event="b")
    assert model.classes == ("not b", "b") and "against a and c" in model.summary()
    assert_allclose(estimates(model), estimates(ogive.fit("I(kind == 'b') ~ age", data)))
    assert model.evaluate(data).report.loc["b", "support"] == (data["kind"] == "b").sum()


def test_counts_fractions_and_single_rows_agree():
    data = people()
    groups = data.groupby(["sex", "site"], as_index=False)["y"].agg(events="sum", total="size", share="mean")
    expected = ogive.fit("y ~ sex + site", data)
    for model in (
        ogive.fit("events ~ sex + site", groups, trials="total"),
        ogive.fit("share ~ sex + site", groups, trials="total"),
        ogive.fit("share ~ sex + site", groups, weights="total"),
    ):
        assert_frame_equal(model.coefficients(), expected.coefficients(), rtol=1e-7)
        assert_frame_equal(model.marginal_effects(), expected.marginal_effects(), rtol=1e-6)
        assert model.evaluate(groups).auc_se == pytest.approx(expected.evaluate(data).auc_se)


@pytest.mark.parametrize("outcome", ["y", "kind"])
@pytest.mark.parametrize("options", [{}, {"method": "firth"}, {"method": "lasso", "C": 0.1}])
def test_weights_equal_repeated_rows(outcome, options):
    data = people(150).assign(w=lambda d: d.index % 4, shift=lambda d: d["dose"] / 10)
    formula = f"{outcome} ~ age + site"
    weighted = ogive.fit(formula, data, weights="w", offset="shift", **options)
    plain = ogive.fit(formula, repeated(data, "w"), offset="shift", **options)
    assert_frame_equal(weighted.coefficients(), plain.coefficients(), rtol=1e-5, atol=1e-7)
    assert_frame_equal(weighted.marginal_effects(), plain.marginal_effects(), rtol=1e-5, atol=1e-7)
    for name in ("n_obs", "loglik", "null_deviance", "bic"):
        assert_allclose(getattr(weighted, name), getattr(plain, name))


@given(seed=st.integers(0, 1000), power=st.integers(-8, 8), method=st.sampled_from(["mle", "firth", "ridge"]))
def test_units_row_order_and_threads_change_nothing(seed, power, method):
    data, options = people(120, seed), {"method": method, "C": 0.5 if method == "ridge" else None}
    other = data.sample(frac=1, random_state=seed).assign(age=lambda d: (d["age"] + 2000) * 10.0**power)
    with threadpool_limits(1):
        chances = ogive.fit("y ~ age + site", other, **options).predict_proba(other).sort_index()
    assert_allclose(chances, ogive.fit("y ~ age + site", data, **options).predict_proba(data), atol=1e-6)


def test_frames_of_any_kind_and_files_agree(tmp_path):
    data = people().assign(day=lambda d: pd.Timestamp("2024-01-01") + pd.to_timedelta(d.index % 90, "D"))
    data.to_csv(tmp_path / "data.csv", index=False)
    data.to_parquet(tmp_path / "data.parquet")
    expected = ogive.fit("y ~ . - kind", data)
    kinds = (pl.from_pandas(data), data.convert_dtypes(), data.astype(object), data.to_dict("list"))
    for source in (
        *kinds,
        data.astype({"site": "category"}),
        tmp_path / "data.csv",
        tmp_path / "data.parquet",
    ):
        assert_frame_equal(ogive.fit("y ~ . - kind", source).coefficients(), expected.coefficients())
        assert_allclose(expected.predict_proba(source), expected.predict_proba(data), rtol=1e-13)
    days = ogive.fit("y ~ . - kind", data.assign(day=19723 + data.index % 90))
    assert_allclose(estimates(expected), estimates(days))


def test_incomplete_rows_are_dropped_and_counted():
    data = people()
    data.loc[:4, "age"] = np.nan
    data.loc[3:9, "site"] = None
    data.loc[20, "dose"] = np.nan
    model = ogive.fit("y ~ age + site", data)
    assert model.n_obs == 390 and "10 dropped for missing values (age: 5 and site: 7)" in model.summary()
    assert_allclose(estimates(model), estimates(ogive.fit("y ~ age + site", data.iloc[10:])))
    assert model.influence().index.equals(data.index[10:])


def test_editing_the_data_afterwards_changes_nothing():
    data = people()
    expected, model = ogive.fit("y ~ age * dose", data).marginal_effects(), ogive.fit("y ~ age * dose", data)
    data.loc[:, "age"] = 0.0
    assert_frame_equal(model.marginal_effects(), expected)


def test_prediction_keeps_every_row_and_matches_columns_by_name():
    data = people()
    model = ogive.fit("y ~ age + site + np.log(dose)", data)
    new = data.head(6).set_axis(list("fedcba")).iloc[:, ::-1].copy()
    new.loc["e", "age"], new.loc["c", "site"], new.loc["b", "dose"] = np.nan, "moon", 0.0
    with pytest.warns(UnscoredRowsWarning, match="3 of 6 rows"):
        scores, classes = model.predictions(new, keep="sex"), model.predict(new)
    assert list(scores.columns) == ["sex", "predicted", "probability_0", "probability_1", "reason"]
    assert scores["reason"].dropna().to_dict() == {
        "e": "'age' is missing",
        "c": "'site' has the unseen level 'moon'",
        "b": "'np.log(dose)' is infinite or undefined",
    }
    assert classes.isna().equals(scores["reason"].notna())
    assert_allclose(scores["probability_1"].dropna(), model.predict_proba(data)[1][[0, 2, 5]])
    assert model.predict_proba(data.head(0)).shape == (0, 2)
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict(data.drop(columns="age"))


def exposed():
    return pd.DataFrame({"y": [0, 1, 0], "exposed": [0, 0, 1], "n": [40, 20, 6]})


def test_auto_turns_to_firth_and_says_why():
    model = ogive.fit("y ~ exposed", exposed(), weights="n")
    assert model.method == "firth" and model.separation.status.tolist() == ["finite", "-inf"]
    assert_allclose(estimates(model), [np.log(20.5 / 40.5), np.log(0.5 / 6.5 * 40.5 / 20.5)])
    opening = " ".join(model.summary().split("Formula")[0].split())
    assert "Firth" in opening and "exposed" in opening and "quasi-complete" in opening


@pytest.mark.parametrize("options", [{"cov": "HC0"}, {"cluster": "group"}])
def test_robust_errors_do_not_make_separation_look_significant(options):
    data = repeated(exposed(), "n").assign(group=lambda d: d.index % 11)
    assert ogive.fit("y ~ exposed", data, **options).coefficients()["p_value"][1] > 0.1
    assert np.isnan(ogive.fit("y ~ exposed", data, method="mle", **options).coefficients()["p_value"][1])


def test_the_limit_is_infinite_in_tables_only():
    model = ogive.fit("y ~ exposed", exposed(), weights="n", method="mle")
    assert_allclose(estimates(model), [np.log(0.5), -np.inf])
    assert_allclose(model.predict_proba(exposed())[1], [1 / 3, 1 / 3, 0], atol=1e-9)
    assert model.predict_interval(exposed())["link_se"].isna().tolist() == [False, False, True]
    assert model.marginal_effects()["estimate"].isna().all()
    assert model.odds_ratios()["odds_ratio"][1] == 0 and "-inf" in model.summary()


def test_flic_matches_the_rate_of_events():
    data = repeated(exposed(), "n")
    model = ogive.fit("y ~ exposed", data, flic=True)
    assert model.predict_proba(data)[1].mean() == pytest.approx(data["y"].mean())
    assert_allclose(estimates(model), estimates(ogive.fit("y ~ exposed", data)))


def test_auto_turns_to_ridge_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30, 50))).assign(y=lambda d: d[0] > 0)
    model = ogive.fit("y ~ .", data)
    assert model.method == "ridge" and model.separation.kind == "complete" and not model.redundant
    assert model.coefficients()["p_value"].isna().all() and "p-value" not in model.summary()
    with pytest.raises(ModelError, match="ridge"):
        ogive.fit("y ~ .", data, method="firth")


def test_a_level_with_one_outcome_is_named_when_firth_is_too_large(monkeypatch):
    monkeypatch.setattr("ogive.engine.inference.firth.MOST_COEFFICIENTS", 3)
    data = people()
    assert ogive.fit("y ~ age + site", data).method == "mle"
    data.loc[:2, ["site", "y"]] = ["south", 1]
    model = ogive.fit("y ~ age + site", data)
    assert model.method == "ridge" and "site[T.south]" in model.summary().split("Formula")[0]
    assert model.separation.kind == "quasi-complete"


def test_past_the_size_limit_auto_is_ridge_and_mle_refuses(monkeypatch):
    monkeypatch.setattr(feasibility, "MOST_UNPENALISED", 3)
    assert ogive.fit("y ~ age + site", people()).method == "ridge"
    with pytest.raises(ModelError, match="3 coefficients, not 4"):
        ogive.fit("y ~ age + site", people(), method="mle")


@pytest.mark.parametrize(("method", "l1_ratio"), [("ridge", 0), ("lasso", 1), ("elasticnet", 0.5)])
def test_penalties_apply_to_standardised_columns(method, l1_ratio):
    data = people()
    X = data[["age", "dose", "grade"]]
    expected = LogisticRegression(C=0.05, l1_ratio=l1_ratio, solver="saga", tol=1e-12, max_iter=10_000)
    expected.fit((X - X.mean()) / X.std(ddof=0), data["y"])
    model = ogive.fit("y ~ age + dose + grade", data, method=method, C=0.05)
    assert_allclose(estimates(model)[1:], expected.coef_[0] / X.std(ddof=0), atol=1e-7)


def test_cross_validation_shrinks_noise_more_than_signal():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x")
    signal = ogive.fit("y ~ .", data.assign(y=3 * data["x0"] + rng.logistic(size=300) > 0), method="lasso")
    noise = ogive.fit("y ~ .", data.assign(y=rng.random(300) < 0.5), method="lasso")
    assert estimates(signal)[1] > 2 and np.abs(estimates(noise)[1:]).max() < 0.2


def test_bounds_go_by_term_or_by_column():
    bounds = {"age": (None, 0), "site": (0.1, 0.2), "site[T.west]": (-1, -1)}
    table = ogive.fit("y ~ age + site", people(), method="ridge", C=1, bounds=bounds).coefficients()
    assert table["estimate"][1] == 0 and 0.1 <= table["estimate"][2] <= 0.2 and table["estimate"][3] == -1
    table = ogive.fit("kind ~ age", people(), method="ridge", C=1, bounds={"age": (0, 0.01)}).coefficients()
    assert table.query("term == 'age'")["estimate"].between(0, 0.01).tolist() == [True] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bayes"}, "Choose from auto"),
        ({"method": "mle", "C": 1}, "penalised method"),
        ({"bounds": {"age": (0, 1)}}, "penalised method"),
        ({"method": "ridge", "bounds": {"height": (0, 1)}}, "no term 'height'"),
        ({"method": "ridge", "bounds": {"age": (1, 0)}}, "lower and then"),
        ({"method": "ridge", "l1_ratio": 0.5}, "elasticnet"),
        ({"method": "ridge", "cov": "HC0"}, "no standard errors"),
        ({"method": "ridge", "C": -1}, "positive"),
        ({"method": "mle", "flic": True}, "Firth"),
        ({"cov": "HC3", "cluster": "site"}, "either"),
        ({"event": "maybe"}, "Choose from '0', '1'"),
        ({"weights": "sex"}, "must hold numbers"),
        ({"weights": "minus"}, "negative"),
        ({"weights": np.ones(400)}, "name columns"),
        ({"trials": "half"}, "between 0 and 'half'"),
        ({"offset": "endless"}, "infinite"),
        ({"threshold": 2}, "between 0 and 1"),
        ({"encoding": "cp1252"}, "the data is a frame"),
    ],
)
def test_no_argument_is_ignored(options, message):
    with pytest.raises(ModelError, match=message):
        ogive.fit("y ~ age", people().assign(minus=-1, half=0.5, endless=np.inf), **options)


def test_data_without_two_outcomes_is_refused():
    for data, message in ((people().assign(y=1), "nothing to predict"), (people().head(0), "no rows")):
        with pytest.raises(ModelError, match=message):
            ogive.fit("y ~ age", data)


def test_a_model_pickles_without_its_rows():
    model = ogive.fit("y ~ bs(age, df=4) + site", people())
    assert repr(pickle.loads(pickle.dumps(model))) == repr(model)


def test_names_stay_text_in_a_summary():
    name = "<b>[red]x\x1b[2J"
    model = ogive.fit("y ~ .", people()[["y", "age"]].rename(columns={"age": name}))
    assert "<b>[red]x\\x1b[2J" in repr(model) and "\x1b" not in repr(model)
    assert "&lt;b&gt;" in model._repr_html_() and "<b>" not in model._repr_html_()


def test_a_polars_categorical_is_sorted_and_an_enum_keeps_its_order(tmp_path):
    frame = pl.DataFrame({"y": ["sure", "never", "never", "sure"], "x": [1, 2, 3, 5]})
    for kind, event in [(pl.Categorical, "sure"), (pl.Enum(["sure", "never"]), "never")]:
        typed = frame.with_columns(pl.col("y").cast(kind))
        typed.write_parquet(tmp_path / "typed.parquet")
        assert (
            ogive.fit("y ~ x", typed).event == ogive.fit("y ~ x", tmp_path / "typed.parquet").event == event
        )


def test_long_integer_labels_stay_apart():
    data = people().assign(ward=np.arange(400) % 20)
    long = data.assign(ward=data["ward"] + 2**60, grade=data["grade"] + 2**60)
    short_fit, long_fit = (
        ogive.fit("smoker ~ age + C(grade)", each, cluster="ward") for each in (data, long)
    )
    assert_allclose(long_fit.covariance(), short_fit.covariance())
    assert_allclose(long_fit.predict_proba(long), short_fit.predict_proba(data))


def test_stray_spaces_make_no_new_level_in_a_frame():
    data = people()
    padded = data.assign(site=data["site"].where(data.index % 3 > 0, " " + data["site"] + " "))
    clean, model = ogive.fit("smoker ~ site", data), ogive.fit("smoker ~ site", padded)
    assert_frame_equal(model.coefficients(), clean.coefficients())
    assert_frame_equal(model.predict_proba(padded), clean.predict_proba(data))


def test_auto_leaves_a_slow_firth_fit_to_those_who_ask(monkeypatch):
    iris = pd.read_csv(ROOT / "examples" / "iris.csv").assign(code=np.arange(150) // 50)
    for limit, value in [("_QUICK_WORK", 100), ("_QUICK_MULTINOMIAL", 3)]:
        with monkeypatch.context() as patch:
            patch.setattr(feasibility, limit, value)
            model = ogive.fit("species ~ code", iris)
            assert model.method == "ridge" and "would be slow" in model.to_dict()["why"]
            assert ogive.fit("species ~ code", iris, method="firth").method == "firth"


def test_firth_climbs_past_the_plain_limit_of_iterations(monkeypatch):
    monkeypatch.setattr(recipe, "FOR_TABLES", Settings(tol=1e-7, max_iter=2))
    assert ogive.fit("smoker ~ age + dose", people(30), method="firth").converged


def test_a_slow_profile_waits_until_it_is_named(monkeypatch):
    monkeypatch.setattr("ogive.model.model._BEARABLE_PROFILE", 1)
    model = ogive.fit("smoker ~ age", people(40), method="firth")
    with pytest.warns(UserWarning, match="Wald figures"):
        assert_frame_equal(model.coefficients(), model.coefficients(interval="wald"))
    assert not model.coefficients(interval="profile").equals(model.coefficients(interval="wald"))


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - 1"])
def test_wide_ridge_chooses_the_same_penalty_among_the_rows(formula, monkeypatch):
    random = np.random.default_rng(0)
    y = np.arange(30) % 3
    X = (random.normal(size=(30, 130)) + 0.5 * y[:, None] + 1) * random.uniform(1, 100, 130)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    monkeypatch.setattr(penalised, "_SEARCH", Settings(tol=1e-7))
    narrow = ogive.fit(formula, data, method="ridge").record.account.search
    monkeypatch.setattr(penalised, "_FEW_ROWS", 0)
    assert_allclose(
        narrow.losses, ogive.fit(formula, data, method="ridge").record.account.search.losses, 1e-5
    )


def test_bounds_match_names_regardless_of_case():
    assert estimates(ogive.fit("smoker ~ age", people(), C=1, bounds={"AGE": (1, 2)}))[1] == 1


def test_bounds_that_do_not_bind_leave_the_offset_in_multinomial_predictions():
    data = people().assign(shift=lambda rows: np.log(rows["dose"]))
    model = ogive.fit("kind ~ age", data, offset="shift", C=1.0, bounds={"age": (-100, 100)})
    table = model.coefficients()["estimate"].to_numpy().reshape(3, 2)
    odds = np.exp(table[:, 0] + np.outer(data["age"], table[:, 1]) + np.outer(data["shift"], [0, 1, 1]))
    assert_allclose(model.predict_proba(data), odds / odds.sum(axis=1, keepdims=True))
    free = ogive.fit("kind ~ age", data, offset="shift", C=1.0)
    assert model.cross_validate().log_loss == pytest.approx(free.cross_validate().log_loss)


def test_two_spellings_of_a_class_are_refused_unless_declared():
    data = people().assign(y=lambda rows: rows["kind"].map({"a": "No", "b": "Yes", "c": "yes"}))
    with pytest.raises(ogive.ModelError, match="both 'Yes' and 'yes'"):
        ogive.fit("y ~ age", data)
    assert ogive.fit("C(y) ~ age", data).classes == ("No", "Yes", "yes")
