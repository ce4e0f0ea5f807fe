"""The best line, against brute force and known facts."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from reference_designs import reference_loss
from scipy.optimize import linprog
from scipy.special import expit
from shared_data import ROOT, needs_shared

import ogive
from ogive.separability.best_line import one_against_rest


def fewest_errors_by_subsets(X, y):
    """The fewest rows whose removal leaves a feasible linear program."""
    signed = np.column_stack((np.ones(len(y)), X)) * (2 * y[:, None] - 1)
    for count in range(len(y)):
        for dropped in combinations(range(len(y)), count):
            rest = np.delete(signed, dropped, axis=0)
            if linprog(np.zeros(rest.shape[1]), -rest, -np.ones(len(rest)), bounds=(None, None)).success:
                return count


def fewest_errors_in_the_plane(X, y):
    """For integer points, in exact arithmetic: every order along a normal just beside that of some pair."""
    along = np.unique((X[:, None] - X).reshape(-1, 2), axis=0)
    across = 10**7 * along[:, ::-1] * [1, -1]
    fewest = min(y.sum(), (1 - y).sum())
    for normal in np.vstack((across + along, across - along)):
        scores = X @ normal
        fewest = min(fewest, ((scores > scores[:, None]) != y).sum(axis=1).min())
    return fewest


def assert_reaches(line, X, y):
    assert np.mean((X @ line.coef + line.intercept > 0) == y) == line.accuracy <= line.upper_bound
    assert line.exact == (line.accuracy == line.upper_bound)


def labels(random, count):
    return random.permutation(np.append([0, 1], random.integers(2, size=count - 2)))


@pytest.mark.parametrize("seed", range(40))
def test_the_plane_with_ties_duplicates_and_collinear_points(seed):
    random = np.random.default_rng(seed)
    count, extent = random.integers(3, 45), random.choice([2, 3, 5, 9, 200])
    X, y = random.integers(extent, size=(count, 2)), labels(random, count)
    fewest = fewest_errors_in_the_plane(X, y)
    # Tenths are not exact in binary, so these points are collinear only to within rounding.
    for shown in (X, X * 0.1 + 0.7, X * [1e-8, 1e8], X + np.array([1.7e9, 0])):
        line = ogive.best_line(shown, y)
        assert line.exact
        assert line.accuracy == (count - fewest) / count
        assert_reaches(line, shown, y)


@pytest.mark.parametrize("seed", range(3))
def test_branch_and_bound_on_a_crowded_grid(seed):
    random = np.random.default_rng(seed)
    X = random.integers(16, size=(300, 2))
    y = (X @ [1, -0.6] + 6 * random.normal(size=300) > 3).astype(int)
    line = ogive.best_line(X, y)
    assert line.exact
    assert line.accuracy == (300 - fewest_errors_in_the_plane(X, y)) / 300


@pytest.mark.parametrize(("seed", "n_columns"), [(seed, (1, 3, 3, 4, 5)[seed % 5]) for seed in range(15)])
def test_other_dimensions_against_all_subsets(seed, n_columns):
    random = np.random.default_rng(seed)
    count = 8 if n_columns == 1 else 9 + n_columns
    X = random.integers(3, size=(count, n_columns)) if seed % 2 else random.normal(size=(count, n_columns))
    y = labels(random, count)
    fewest = fewest_errors_by_subsets(X, y)
    for shown in (X, scipy.sparse.csr_array(X)):
        line = ogive.best_line(shown, y)
        assert line.exact
        assert line.accuracy == (count - fewest) / count
        assert_reaches(line, X, y)


def test_the_s_curve():
    x = np.tile(np.linspace(-4, 4, 30), 2)
    y = np.repeat([0, 1], 30)
    X = np.column_stack((x, expit(x) + 0.04 * y - 0.02))
    (verdict,) = one_against_rest(X, y)
    assert verdict.separation.kind == "none"
    assert verdict.fitted_accuracy == 36 / 60
    assert verdict.best_line.exact
    assert verdict.best_line.accuracy == 42 / 60


@needs_shared
def test_the_breast_cancer_data_are_separable():
    _, loss, X = reference_loss("separation_wdbc")
    line = ogive.best_line(X, loss.likelihood.y)
    assert line.exact
    assert line.accuracy == 1
    assert_reaches(line, X, loss.likelihood.y)


def test_planted_errors_bound_the_bound():
    """The planted line makes 40 errors, so no true bound may claim more, however short the time."""
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 8))
    y = X @ random.normal(size=8) > 0.3
    y[:40] = ~y[:40]
    for time_limit in (0, 0.5):
        (verdict,) = one_against_rest(X, y, time_limit)
        assert verdict.best_line.upper_bound >= 0.95
        assert verdict.best_line.accuracy >= verdict.fitted_accuracy
        assert_reaches(verdict.best_line, X, y)


def test_redundant_and_constant_columns_keep_the_plane_exact():
    random = np.random.default_rng(1)
    X, y = random.integers(9, size=(60, 2)), labels(random, 60)
    wide = np.column_stack((np.full(60, 3), X, X.sum(axis=1)))
    line = ogive.best_line(wide, y, time_limit=0)
    assert line.exact
    assert line.accuracy == (60 - fewest_errors_in_the_plane(X, y)) / 60
    assert_reaches(line, wide, y)
    assert ogive.best_line(wide[:, :1], y).accuracy == max(y.sum(), 60 - y.sum()) / 60


def test_many_levels_give_each_its_majority():
    random = np.random.default_rng(2)
    frame = pd.DataFrame({"level": random.integers(400, size=3000).astype(str)})
    y = random.integers(2, size=3000)
    line = ogive.best_line(frame, y)
    assert line.exact
    assert line.accuracy == pd.crosstab(frame["level"], y).max(axis=1).sum() / 3000


def test_each_iris_against_the_rest():
    iris = pd.read_csv(ROOT / "examples" / "iris.csv")
    setosa, versicolor, virginica = one_against_rest(iris.iloc[:, :4], iris.iloc[:, 4], time_limit=1.5)
    assert [each.separation.kind for each in (setosa, versicolor, virginica)] == ["complete", "none", "none"]
    assert setosa.fitted_accuracy == setosa.best_line.accuracy == 1
    assert versicolor.fitted_accuracy <= versicolor.best_line.accuracy < 0.9
    assert virginica.fitted_accuracy == 148 / 150


@pytest.mark.parametrize(
    ("X", "y", "time_limit", "message"),
    [
        ([[0], [1], [2]], [0, 1, 2], 1, "one against the rest"),
        ([[0], [1]], [0, 1], -1, "time_limit"),
        ([[0], [1]], [0, 1], None, "time_limit"),
        ([[0], [np.nan]], [0, 1], 1, "column 0 has missing values"),
        ([[0], [1]], [1, 1], 1, "only one class"),
    ],
)
def test_bad_input(X, y, time_limit, message):
    with pytest.raises(ValueError, match=message):
        ogive.best_line(X, y, time_limit)


def test_the_bound_on_overlapping_classes_is_below_all_rows_even_without_a_search():
    rng = np.random.default_rng(0)
    assert ogive.best_line(rng.normal(size=(200, 8)), rng.integers(2, size=200), time_limit=0).upper_bound < 1
