"""Every storage against every operation, with the plain matrix as the judge."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from ogive.engine import Codes, Dense, Stacked
from ogive.engine.designs.coarse import Coarse
from ogive.engine.fused import binomial_sweep
from ogive.engine.products import add_product

ROWS = 203


def numbers(dtype=np.float64, columns=7):
    random = np.random.default_rng(0)
    values = random.integers(0, 9, (ROWS, columns)) * (random.random((ROWS, columns)) < 0.4)
    values[:, :1] += 100
    return values.astype(dtype)


def dense(X, intercept):
    return Dense(X, intercept), X.astype(float)


def sparse(matrix, intercept):
    return Stacked.from_sparse(matrix, intercept), matrix.toarray().astype(float)


def with_wide_indices():
    matrix = scipy.sparse.csr_array(numbers())
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def unsorted_with_duplicates():
    random = np.random.default_rng(1)
    parts = (random.standard_normal(5 * ROWS), random.integers(7, size=5 * ROWS), np.arange(ROWS + 1) * 5)
    return scipy.sparse.csr_array(parts, shape=(ROWS, 7))


def with_categories(n_numbers, intercept):
    codes = np.random.default_rng(2).integers([0, 3], [3, 8], (ROWS, 2))
    X = numbers(columns=n_numbers)
    return Stacked(Dense(X, intercept), Codes(codes, 8)), np.hstack((X, np.eye(8)[codes].sum(axis=1)))


STORAGES = {
    "by row": lambda intercept: dense(numbers(), intercept),
    "by column": lambda intercept: dense(np.asfortranarray(numbers()), intercept),
    "strided": lambda intercept: dense(numbers(columns=14)[::-1, ::2], intercept),
    "float32": lambda intercept: dense(numbers(np.float32), intercept),
    "uint8": lambda intercept: dense(np.asfortranarray(numbers(np.uint8)), intercept),
    "bool": lambda intercept: dense(numbers(bool), intercept),
    "csr": lambda intercept: sparse(scipy.sparse.csr_matrix(numbers()), intercept),
    "csc float32": lambda intercept: sparse(scipy.sparse.csc_array(numbers(np.float32)), intercept),
    "coo integers": lambda intercept: sparse(scipy.sparse.coo_array(numbers(np.int64)), intercept),
    "64-bit indices": lambda intercept: sparse(with_wide_indices(), intercept),
    "duplicates": lambda intercept: sparse(unsorted_with_duplicates(), intercept),
    "categories": lambda intercept: with_categories(0, intercept),
    "mixed": lambda intercept: with_categories(3, intercept),
}


@pytest.fixture(params=[(name, intercept) for name in STORAGES for intercept in (True, False)], ids=str)
def case(request):
    name, intercept = request.param
    design, X = STORAGES[name](intercept)
    return design, X, np.column_stack((np.full(ROWS, float(intercept)), X - design.centre)), name


def draw(*shape):
    return np.random.default_rng(3).random(shape)


def some_coef(design, n_outputs):
    coef = draw(design.n_columns + 1, n_outputs)
    coef[0] *= design.has_intercept
    return coef


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_products(case, n_outputs):
    design, _, Z, name = case
    coef, residual, scores = some_coef(design, n_outputs), draw(ROWS, n_outputs), np.empty((ROWS, n_outputs))
    assert_allclose(design.scores(coef), Z @ coef, atol=1e-12)
    assert_allclose(design.transposed(residual), Z.T @ residual, atol=1e-10)
    swept = design.sweep(coef, scores, lambda rows, block: block * residual[rows])
    assert_allclose(swept, Z.T @ (Z @ coef * residual), atol=1e-9)
    assert_allclose(scores, Z @ coef, atol=1e-12)
    if name != "duplicates":
        assert_allclose(design.squares(residual), (Z * Z).T @ residual)


def test_the_fused_sweep(case):
    design, _, Z, _ = case
    coef, (weights, offset) = some_coef(design, 1), draw(2, ROWS)
    _, gradient, scores = binomial_sweep(design, coef, None, weights, offset[:, None])
    assert_allclose(scores[:, 0], Z @ coef[:, 0] + offset)
    assert_allclose(gradient, Z.T @ (weights[:, None] * scores), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 300, 3), (13, 40, 17), (200, 9, 131), (7, 70, 2100)])
def test_matrix_products_of_every_edge_size(dtype, shape):
    m, k, n = shape
    random = np.random.default_rng(0)
    # Whole numbers make every product exact, and the border shows any write past the end.
    left, right = (random.integers(-4, 5, size).astype(dtype) for size in ((k, m), (k, n)))
    framed = np.ones((m + 1, n + 1), dtype)
    add_product(left.T, right, framed[:m, :n])
    assert (framed == 1 + np.pad(left.T @ right, (0, 1))).all()
    gram = np.zeros((n, n), dtype)
    add_product(right.T, right, gram, base=np.zeros((1, n), dtype), upper=True)
    assert (np.triu(gram) == np.triu(right.T @ right)).all()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("order", "CF")
def test_a_coarse_copy_is_close_in_any_units(intercept, order):
    X = np.asarray((draw(ROWS, 9) + 0.3) * np.geomspace(1e-40, 1e40, 9), order=order)
    design, weights = Dense(X, intercept), draw(ROWS)
    Z = np.column_stack((np.full(ROWS, float(intercept)), X - design.centre))
    direction = some_coef(design, 1) / np.append(1, X.std(axis=0))[:, None]
    coarse = Coarse(design)
    assert_allclose(coarse.product(weights, direction), Z.T @ (weights[:, None] * Z @ direction), rtol=2e-3)
    assert_allclose(np.hstack(coarse.moments(weights)).T, [weights @ Z, weights @ Z**2], rtol=2e-3)


@pytest.mark.parametrize("count", [1, 3, 15])
@pytest.mark.parametrize("sample", [None, np.arange(3, ROWS, 4)], ids=["all rows", "sample"])
def test_grams(case, count, sample):
    design, _, Z, _ = case
    weights, rows = draw(ROWS, count), slice(None) if sample is None else sample
    expected = np.einsum("ia,ib,im->abm", Z[rows], Z[rows], weights[rows])
    assert_allclose(design.grams(lambda rows: weights[rows], count, sample), expected, atol=1e-9)


def test_copies(case):
    design, X, Z, _ = case
    rows, columns, coef = np.array([5, 2, 2, 100]), np.array([0, 2, 5]), some_coef(design, 2)
    kept, scale = np.append(0, columns + 1), 2.0 ** np.arange(design.n_columns)
    assert_allclose(design.take(rows).scores(coef), Z[rows] @ coef)
    assert_allclose(design.select(columns).scores(coef[kept]), Z[:, kept] @ coef[kept])
    assert_allclose(design.divided(scale).scores(coef), Z / np.append(1, scale) @ coef)
    assert_allclose(design.to_sparse().toarray(), Z[:, 1:])
    lines = design.to_lines(columns=columns)
    assert_allclose(lines[:, :ROWS], Z[:, kept].T)
    assert not lines[:, ROWS:].any()
    raw = design.to_raw(coef)
    assert_allclose(raw[0] + X @ raw[1:], Z @ coef, atol=1e-10)
    assert_allclose(design.from_raw(raw), coef, atol=1e-10)


def test_column_statistics(case):
    design, X, Z, _ = case
    shares = draw(ROWS) * (np.arange(ROWS) % 3 > 0)
    shares /= shares.sum()
    assert_allclose(design.column_range(), (X.min(axis=0), X.max(axis=0)))
    assert_allclose(design.reach[1:], np.abs(Z[:, 1:]).max(axis=0))
    assert_allclose(design.variances(shares), shares @ (X - shares @ X) ** 2, atol=1e-12)


@pytest.mark.parametrize("store", [Dense, lambda X: Stacked.from_sparse(scipy.sparse.csr_array(X))])
def test_scarcity_marks_the_rows_of_rare_columns(store):
    X = np.random.default_rng(0).standard_normal((5000, 3))
    X[:, 1] = np.isin(np.arange(5000), [17, 4000])
    assert np.flatnonzero(store(X).scarcity()).tolist() == [17, 4000]
