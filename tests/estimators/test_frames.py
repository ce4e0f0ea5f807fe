import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import simulate
from sklearn import linear_model
from sklearn.pipeline import Pipeline

from ogive import LogisticRegression


def mixed(classes=2, n=400):
    X, y = simulate(n, 4, classes, signal=2)
    frame = pd.DataFrame(
        {
            "town": np.array(["york", "bath", "ely"])[np.digitize(X[:, 0], [-0.5, 0.5])],
            "age": np.round(40 + 10 * X[:, 1]).astype(int),
            "size": pd.Categorical.from_codes(
                np.digitize(X[:, 2], [-0.5, 0.5]), ["small", "medium", "large"]
            ),
            "member": X[:, 3] > 0,
        }
    )
    columns = [frame.town == town for town in ("bath", "ely", "york")] + [frame.age]
    columns += [frame["size"] == size for size in ("small", "medium", "large")] + [frame.member]
    return frame, np.column_stack(columns).astype(float), y


def as_polars(frame):
    size = pl.Series("size", frame["size"].astype(str).tolist(), pl.Enum(["small", "medium", "large"]))
    return pl.from_pandas(frame).with_columns(size, pl.col("town").cast(pl.Categorical))


HOLDERS = [
    lambda frame: frame,
    lambda frame: frame.astype({"town": object, "age": object}),
    lambda frame: frame.convert_dtypes(),
    as_polars,
]


@pytest.mark.parametrize("hold", HOLDERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_each_level_gets_a_coefficient_in_order(hold, classes):
    frame, plain, y = mixed(classes)
    model = LogisticRegression().fit(hold(frame), y)
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(plain, y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-7)
    assert_allclose(model.predict_proba(hold(frame)), expected.predict_proba(plain), atol=1e-7)
    assert model.coef_names_[[0, 3, 4]].tolist() == ["town[bath]", "age", "size[small]"]
    assert model.feature_names_in_.tolist() == list(frame.columns)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_many_levels_equal_their_indicators(classes, l1_ratio):
    X, y = simulate(6000, 2, classes, signal=2)
    frame = pd.DataFrame({"x": 1e4 * X[:, 0], "fine": np.round(X[:, 1] * 300), "coarse": np.round(X[:, 1])})
    frame = frame.astype({"fine": "category", "coarse": "category"})
    plain = pd.get_dummies(frame).to_numpy(float)
    fits = [LogisticRegression(l1_ratio=l1_ratio).fit(each, y).predict_proba(each) for each in (frame, plain)]
    assert_allclose(*fits, atol=1e-5)


def test_an_unseen_level_contributes_zero():
    frame, plain, y = mixed()
    model = LogisticRegression().fit(frame, y)
    plain[:, :3] = 0
    expected = plain @ model.coef_[0] + model.intercept_
    assert_allclose(model.decision_function(frame.assign(town="hull")), expected)


def test_levels_are_matched_by_value_and_not_by_code():
    frame, _, y = mixed()
    model = LogisticRegression().fit(frame, y)
    recoded = frame.assign(size=frame["size"].cat.reorder_categories(["large", "small", "medium"]))
    assert_allclose(model.predict_proba(recoded), model.predict_proba(frame))


@pytest.mark.parametrize("classes", [2, 3])
def test_to_sklearn_gives_a_pipeline(classes):
    frame, _, y = mixed(classes)
    model = LogisticRegression().fit(frame, y)
    pipeline, new = model.to_sklearn(), frame.assign(town=frame.town.replace("ely", "hull"))
    assert isinstance(pipeline, Pipeline)
    assert_allclose(pipeline.predict_proba(new), model.predict_proba(new))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"town": lambda frame: frame.town.mask(frame.index == 5)}, "NaN.*'town'"),
        ({"age": lambda frame: frame.age.astype("Int64").mask(frame.index == 5)}, "NaN.*'age'"),
        ({"age": lambda frame: frame.age.astype(float).mask(frame.index == 5, np.inf)}, "infinity.*'age'"),
        ({"age": lambda frame: frame.age.astype(object).mask(frame.index == 5, "n/a")}, "'age'.*neither"),
        ({"age": pd.Timestamp("2020-01-01")}, "'age'.*days since"),
    ],
)
def test_bad_columns_are_named(change, message):
    frame, _, y = mixed()
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(frame.assign(**change), y)
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(frame, y).predict(frame.assign(**change))


@pytest.mark.parametrize("change", [{"town": 3}, {"age": "40"}])
def test_a_column_that_changes_kind_is_refused(change):
    frame, _, y = mixed()
    with pytest.raises(ValueError, match=f"{next(iter(change))}.*same type"):
        LogisticRegression().fit(frame, y).predict(frame.assign(**change))


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2]])
def test_reordered_columns_are_refused(names):
    X, y = simulate(50, 3)
    frame = pd.DataFrame(X, columns=names)
    with pytest.raises(ValueError, match="order"):
        LogisticRegression().fit(frame, y).predict(frame[names[::-1]])
