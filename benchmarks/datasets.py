"""The benchmarks' data: seeded simulations, and the real files in ../shared/bench."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.signal
import scipy.sparse

BENCH = Path(__file__).resolve().parents[2] / "shared" / "bench"


def labels_from(scores, random):
    """Classes drawn from the model with these scores."""
    if scores.ndim == 1:
        return (scores + random.logistic(size=len(scores)) > 0).astype(np.int64)
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def gaussian(n, p, correlation=0.0, classes=2, informative=None, seed=0):
    """Neighbouring columns have the given correlation, and the true scores a standard deviation of 2."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, p))
    if correlation:
        X[:, 0] /= np.sqrt(1 - correlation**2)
        X = scipy.signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], X)
    slopes = random.standard_normal(p if classes == 2 else (p, classes))
    slopes[random.permutation(p)[informative or p :]] = 0
    scores = X @ slopes
    return X, labels_from(2 * scores / scores.std(axis=0), random)


def raw_units(n=1_000_000, seed=0):
    """30 columns of all scales, some skewed, and 10 rare flags; about 1% events; sorted by label."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, 40))
    X[:, :10] = np.exp(X[:, :10])
    X[:, 30:] = random.random((n, 10)) < np.geomspace(1e-4, 1e-2, 10)
    y = labels_from(
        X @ np.append(0.15 * random.standard_normal(30), random.standard_normal(10)) - 5.5, random
    )
    scale = 10.0 ** random.uniform(-2, 5, 30)
    X[:, :30] = (X[:, :30] + random.uniform(0, 20, 30)) * scale
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def unequal_classes(n=58_000, seed=0):
    """9 heavy-tailed integer columns and 7 well-parted classes, from 79% of the rows down to 10 rows."""
    random = np.random.default_rng(seed)
    shares = np.array([0.786, 0.153, 0.0563, 0.003, 0.0009, 0.00022, 0.00017])
    y = random.choice(7, n, p=shares / shares.sum())
    X = 1.5 * random.standard_normal((7, 9))[y] + random.standard_t(3, (n, 9))
    return np.round(X * 10.0 ** random.uniform(0.5, 2, 9) + random.uniform(0, 100, 9)), y


def table(name):
    frame = pd.read_parquet(BENCH / f"{name}.parquet")
    return frame.drop(columns="target"), frame["target"].to_numpy()


def matrix(name):
    frame, y = table(name)
    return np.ascontiguousarray(frame.to_numpy(dtype=np.float64)), np.unique(y, return_inverse=True)[1]


def tfidf(counts):
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer().fit_transform(counts).tocsr()


def newsgroups():
    path = BENCH / "newsgroups.npz"
    return tfidf(scipy.sparse.load_npz(path)), np.unique(np.load(path)["target"], return_inverse=True)[1]


def binary_text(n=25_000, p=45_000, seed=0):
    """Documents of about 230 words from a Zipf law, tilted by their topic and by their class."""
    random = np.random.default_rng(seed)
    y, topic = random.integers(2, size=n), random.integers(30, size=n)
    lengths = np.ceil(random.lognormal(5.2, 0.7, n)).astype(int)
    tilt = random.laplace(0, 0.12, p) * (np.arange(p) > 30)
    rows, words = [], []
    for each in range(30):
        base = np.exp(random.normal(0, 0.9, p) * (np.arange(p) > 30)) / (np.arange(p) + 2.7) ** 1.07
        for label in (0, 1):
            documents = np.flatnonzero((topic == each) & (y == label))
            chances = base * np.exp(tilt * (2 * label - 1))
            rows.append(np.repeat(documents, lengths[documents]))
            words.append(random.choice(p, len(rows[-1]), p=chances / chances.sum()))
    rows, words = np.concatenate(rows), np.concatenate(words)
    counts = scipy.sparse.csr_matrix((np.ones(len(rows)), (rows, words)), shape=(n, p))
    return tfidf(counts), np.where(random.random(n) < 0.04, 1 - y, y)


def one_hot(X):
    """A frame with categories as a sparse matrix, in column and then level order. Others stay as they are."""
    if not isinstance(X, pd.DataFrame) or all(kind.kind == "f" for kind in X.dtypes):
        return X
    blocks = []
    for _, column in X.items():
        if column.dtype.kind in "biuf":
            blocks.append(scipy.sparse.csr_matrix(column.to_numpy(dtype=np.float64)[:, None]))
        else:
            codes = column.astype("category").cat.codes.to_numpy()
            blocks.append(scipy.sparse.csr_matrix((np.ones(len(X)), (np.arange(len(X)), codes))))
    return scipy.sparse.hstack(blocks, format="csr")
