import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from oracle import simulate

from ogive import LogisticRegression, LogisticRegressionCV, regularization_path

X, y = simulate(100, 4)
FITTERS = [
    lambda *data, **extra: LogisticRegression().fit(*data, **extra),
    lambda *data, **extra: LogisticRegression(C=np.inf).fit(*data, **extra),
    lambda *data, **extra: LogisticRegression(l1_ratio=1, standardize=True).fit(*data, **extra),
    lambda *data, **extra: LogisticRegressionCV().fit(*data, **extra),
    regularization_path,
]


@pytest.mark.parametrize("fit", FITTERS)
@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize(("shape", "row"), [((100, 4), 0), ((60_000, 20), 31_234), ((50, 900), 7)])
def test_a_bad_value_names_its_column(fit, store, value, word, shape, row):
    X, y = simulate(*shape)
    X[row, 2] = value
    with pytest.raises(ValueError, match=f"{word}.*column 2"):
        fit(store(X), y)


def test_a_bad_value_is_found_under_a_zero_coefficient():
    model = LogisticRegression(C=1e-6, l1_ratio=1).fit(X, y)
    with pytest.raises(ValueError, match=r"NaN.*column 3"):
        model.predict_proba(np.array([[0, 0, 0, np.nan]]))


@pytest.mark.parametrize("fit", FITTERS)
@pytest.mark.parametrize(
    ("data", "extra", "message"),
    [
        ((X, np.ones(100)), {}, "only one class"),
        ((X, X[:, 0]), {}, "continuous"),
        ((X, np.arange(100)), {}, "looks like an ID"),
        ((X, pd.Series([f"id{row}" for row in range(100)])), {}, "looks like an ID"),
        ((X, np.where(np.arange(100) == 9, np.nan, y)), {}, "no label"),
        ((X, pd.Series(["a", None] * 50)), {}, "no label"),
        ((X, np.array(["a", 1] * 50, dtype=object)), {}, "mixes text"),
        ((X, y[:50]), {}, "100 rows and y has 50"),
        ((X[:0], y[:0]), {}, "0 sample"),
        ((pd.DataFrame({"a": pd.Series([], dtype=str)}), y[:0]), {}, "0 sample"),
        ((X[:, :0], y), {}, "0 feature"),
        ((X, y), {"sample_weight": np.where(np.arange(100) == 9, -1, 1)}, "negative.*row 9"),
        ((X, y), {"sample_weight": y}, "only one class"),
        ((X, y), {"offset": np.zeros(3)}, "offset has the shape"),
        ((X, y), {"offset": np.full(100, np.nan)}, "offset contains NaN"),
    ],
)
def test_bad_input(fit, data, extra, message):
    with pytest.raises(ValueError, match=message):
        fit(*data, **extra)


def test_tiny_examples_may_have_a_class_for_each_row():
    assert LogisticRegression(C=100).fit([[0], [1], [2]], [5, 6, 7]).predict([[0], [1], [2]]).tolist() == [
        5,
        6,
        7,
    ]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": 0}, "'C'.*positive"),
        ({"l1_ratio": 2}, "'l1_ratio'"),
        ({"solver": "sgd"}, "'solver'"),
        ({"class_weight": "even"}, "'class_weight'"),
        ({"class_weight": {"0": 2}}, "classes are"),
        ({"class_weight": {0: -2}}, "not negative"),
        ({"penalty_factor": [1, 2]}, "2 entries"),
        ({"penalty_factor": [1, 1, -1, 1]}, "0 or more"),
        ({"penalty_factor": {"heigth": 0}}, "Did you mean 'height'"),
        ({"bounds": (1, 0)}, "at most"),
        ({"bounds": 0}, r"\(lower, upper\)"),
        ({"bounds": {"age": 0}}, r"\(lower, upper\)"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**parameters).fit(pd.DataFrame(X, columns=["age", "height", "u", "v"]), y)
