"""`ogive.separation` against its definition, through every route of the search."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from separation_oracle import awkward_data, by_definition, inequalities
from shared_data import ROOT

import ogive
from ogive.engine import Binomial, Dense, Loss, Multinomial
from ogive.separability import SeparationUndecidedError, cone, find_separation, search, status, verdict

seeds = st.integers(0, 10**6)


def answer(found):
    return found.kind, found.rows.tolist(), found.status.ravel().tolist()


@given(seeds)
def test_definition_in_any_units_storage_and_order(seed):
    X, y, n_classes = awkward_data(seed)
    random, want = np.random.default_rng(seed), by_definition(X, y, n_classes)
    units = 10 ** random.uniform(-8, 8, X.shape[1])
    for shown in (X, X * units, X * units**22, scipy.sparse.csr_array(X * units), pl.DataFrame(X)):
        assert answer(ogive.separation(shown, y)) == want
    assert answer(ogive.separation(100 * X + 1.7e9, y))[:2] == want[:2]
    backwards = ogive.separation(X[::-1], y[::-1])
    assert (backwards.kind, sorted(len(y) - 1 - backwards.rows), backwards.status.ravel().tolist()) == want


@given(seeds)
def test_the_direction_separates(seed):
    X, y, n_classes = awkward_data(seed)
    found = ogive.separation(X, y)
    margins = (inequalities(X, y, n_classes) @ found.direction.ravel()).reshape(len(y), -1)
    assert margins.min() > -1e-8
    assert np.flatnonzero(margins.min(axis=1) > 0.999).tolist() == found.rows.tolist()
    assert found.direction.any() == found.separated


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("dense_limit", [0, search.DENSE_LIMIT])
def test_the_routes_for_many_coefficients(seed, dense_limit, monkeypatch):
    monkeypatch.setattr(search, "_PEELING_PAYS", 0)
    for module in (search, status):
        monkeypatch.setattr(module, "DENSE_LIMIT", dense_limit)
    for module in (cone, status):
        monkeypatch.setattr(module, "_FEW_DIMENSIONS", 0)
    X, y, n_classes = awkward_data(seed)
    assert answer(ogive.separation(scipy.sparse.csr_array(X), y)) == by_definition(X, y, n_classes)


def test_a_problem_on_which_plain_non_negative_least_squares_stops_short():
    X, y, n_classes = awkward_data(73)
    assert answer(ogive.separation(X, y)) == by_definition(X, y, n_classes)


@given(seeds)
def test_without_an_intercept(seed):
    X, y, n_classes = awkward_data(seed)
    likelihood = Binomial(y) if n_classes == 2 else Multinomial(y, n_classes)
    found = find_separation(Loss(Dense(X, has_intercept=False), likelihood))
    got = found.kind, found.rows.tolist(), found.status[..., 1:].ravel().tolist()
    assert got == by_definition(X, y, n_classes, has_intercept=False)


@given(seeds)
def test_rows_of_zero_weight_are_absent(seed):
    X, y, n_classes = awkward_data(seed)
    random = np.random.default_rng(seed)
    more_X = np.vstack((X, 1e6 * random.normal(size=(4, X.shape[1]))))
    more_y = np.append(y, [0, 1, 0, n_classes])
    weights = np.append(10 ** random.uniform(-12, 12, len(y)), np.zeros(4))
    assert answer(ogive.separation(more_X, more_y, weights)) == answer(ogive.separation(X, y))


@pytest.mark.parametrize(("gap", "kind"), [(1e-8, "complete"), (0, "quasi-complete"), (-1e-8, "none")])
@pytest.mark.parametrize("n_columns", [1, 5])
def test_thin_margins(gap, kind, n_columns):
    random = np.random.default_rng(0)
    X, on_plane = random.normal(size=(300, n_columns)), random.normal(size=(20, n_columns))
    on_plane[:, 0] = 0
    step = gap * np.eye(n_columns)[0]
    y = np.concatenate((X[:, 0] > 0, np.ones(20), np.zeros(20)))
    turn = np.linalg.qr(random.normal(size=(n_columns, n_columns)))[0]
    assert ogive.separation(np.vstack((X, on_plane + step, on_plane - step)) @ turn + 1, y).kind == kind


@pytest.mark.parametrize("seed", range(12))
def test_raw_powers_of_a_year_separate_as_centred_ones_do(seed):
    random = np.random.default_rng(seed)
    years, others = random.integers(-15, 15, (120, 1)), random.normal(size=(120, 6))
    others[:, 0] = random.random(120) < 0.04
    X = np.hstack(((years / 10) ** [1, 2, 3], others))
    y = (X @ random.normal(size=9) * 10 + random.logistic(size=120) > 0).astype(int)
    kind, rows, statuses = by_definition(X, y, 2)
    raw = np.hstack(((years + 2005.0) ** [1, 2, 3], others))
    for shown in (raw, scipy.sparse.csr_array(raw)):
        found = ogive.separation(shown, y)
        assert (found.kind, found.rows.tolist(), found.status[3:].tolist()) == (kind, rows, statuses[3:])


@pytest.fixture(scope="module")
def tall():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 6))
    return X, X[:, :3].sum(axis=1) + random.logistic(size=len(X)) > 0


def test_a_sample_does_not_miss_two_rows(tall):
    X, y = tall
    rows = np.flatnonzero(y)[[777, 9999]]
    copy = X[:, 5].copy()
    copy[rows] += 1
    found = ogive.separation(np.column_stack((X, copy)), y)
    assert answer(found) == ("quasi-complete", rows.tolist(), [*["finite"] * 6, "-inf", "+inf"])


def test_one_row_outside_the_sample_ends_a_separation(tall):
    X = tall[0]
    y = X[:, 2] > 0.5
    found = ogive.separation(X, y)
    assert (found.kind, found.columns.tolist()) == ("complete", [2])
    y[np.linalg.norm(X, axis=1).argmin()] = True
    assert ogive.separation(X, y).kind == "none"


def test_outliers_hide_nothing(tall):
    X, y = (each[:500].copy() for each in tall)
    X[0, 0], y[:3] = 999_999_999, True
    assert ogive.separation(X, y).kind == "none"
    assert ogive.separation(np.column_stack((X, np.arange(500) < 3)), y).rows.tolist() == [0, 1, 2]


def test_a_missing_value_outside_the_sample_is_found(tall):
    frame = pd.DataFrame(tall[0].copy(), columns=list("abcdef"))
    frame.iloc[12_345, 4] = np.nan
    with pytest.raises(ValueError, match="'e' has missing values"):
        ogive.separation(frame, tall[1])


@pytest.mark.parametrize("n_columns", [200, 2500])
def test_more_columns_than_rows(n_columns):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(40, n_columns)), np.arange(40) % 2
    assert answer(ogive.separation(X, y)) == ("complete", list(range(40)), ["undetermined"] * (n_columns + 1))
    X[1] = X[0]
    assert answer(ogive.separation(X, y))[:2] == ("quasi-complete", list(range(2, 40)))


@pytest.mark.parametrize("n_levels", [30, 500, 2500])
def test_levels_with_one_outcome(n_levels):
    random = np.random.default_rng(0)
    levels = np.repeat(np.arange(n_levels), 5)
    y = np.append([0, 1], random.integers(2, size=len(levels) - 2))
    frame = pd.DataFrame(
        {"level": pd.Categorical(levels, range(-1, n_levels)), "x": random.normal(size=len(y))}
    )
    events = np.bincount(levels, y)
    found = ogive.separation(frame, y)
    want = np.select([events == 0, events == 5], ["-inf", "+inf"], "finite")
    assert found.status.tolist() == [*want, "finite"]
    assert found.rows.tolist() == np.flatnonzero(want[levels] != "finite").tolist()
    assert {found.names[at] for at in found.columns} == {
        f"level[{at}]" for at in np.flatnonzero(want != "finite")
    }


def test_iris_in_plain_words_and_through_pickle():
    iris = pd.read_csv(ROOT / "examples" / "iris.csv")
    found = ogive.separation(iris.iloc[:, :4], iris.iloc[:, 4])
    assert found.columns.tolist() == [2, 3]
    assert "predicts 50 rows perfectly and sets setosa apart from every other class" in str(found)
    again = pickle.loads(pickle.dumps(found))
    assert (answer(again), str(again)) == (answer(found), str(found))


def test_ordinary_data_load_no_optimiser_and_no_scikit_learn():
    script = (
        "import sys, numpy, ogive; ogive.separation(numpy.arange(8.0)[:, None], numpy.arange(8) % 2);"
        "assert not {'scipy.optimize', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_undecided_status_survives_pickling(monkeypatch):
    def give_up(_):
        raise SeparationUndecidedError("too large")

    monkeypatch.setattr(verdict, "statuses", give_up)
    found = pickle.loads(pickle.dumps(ogive.separation([[0.0], [1.0]], [0, 1])))
    assert found.kind == "complete"
    with pytest.raises(SeparationUndecidedError, match="pickled"):
        _ = found.status


@pytest.mark.parametrize("scale", [None, 1.0, 1e-9])
def test_a_sample_clears_many_levels_only_if_all_rows_overlap(scale, monkeypatch):
    monkeypatch.setattr(search, "_PEELING_PAYS", 10)
    random = np.random.default_rng(0)
    X, y = np.eye(20)[random.integers(0, 20, 30_000)], random.integers(0, 2, 30_000)
    X[:, 0] = random.normal(size=len(y))
    if scale is not None:  # the last two columns differ in three rows, which are all events
        X = np.column_stack((X, X[:, 0])) * scale
        X[101:104, -1] += scale
        y[101:104] = 1
    found = ogive.separation(scipy.sparse.csr_array(X), y)
    assert found.rows.tolist() == ([] if scale is None else [101, 102, 103])


@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_more_columns_than_rows_with_and_without_a_conflict(unit):
    X, y = np.random.default_rng(0).normal(size=(20, 110)) * unit, np.arange(20) % 2
    found = ogive.separation(X, y)
    assert found.kind == "complete" and set(found.status) == {"undetermined"}
    assert ((found.direction[0] + X @ found.direction[1:] > 0) == y).all()
    X[1] = X[0]
    assert ogive.separation(X, y).rows.tolist() == list(range(2, 20))


def test_many_classes_that_overlap_are_proven_to(monkeypatch):
    def undecided(system):
        raise SeparationUndecidedError("too uneven")

    monkeypatch.setattr(search, "DENSE_LIMIT", 50)
    monkeypatch.setattr(search, "search_by_fitting", undecided)
    # Every point occurs in every class, so no direction can favour one.
    points = np.random.default_rng(0).normal(size=(30, 4))
    assert ogive.separation(np.tile(points, (20, 1)), np.arange(20).repeat(30)).kind == "none"
