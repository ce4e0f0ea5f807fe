"""What a fit costs besides its own time: start-up, compilation and memory."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np
import scipy.sparse

from benchmarks import datasets
from ogive import LogisticRegression

FIRST_FIT = """
import numpy as np
from {} import LogisticRegression
random = np.random.default_rng(0)
LogisticRegression().fit(random.standard_normal((500, 10)), random.integers(2, size=500))
"""


def process_seconds(module: str, cache: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", FIRST_FIT.format(module)],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        check=True,
    )
    return time.perf_counter() - start


def start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        first = process_seconds("ogive", cache)
        runs = [
            [process_seconds(module, cache) for module in ("ogive", "sklearn.linear_model")] for _ in range(4)
        ]
    later, peer = np.min(runs, axis=0)
    print(f"a process that fits with scikit-learn: {peer:.2f} s")
    print(f"with ogive, first after an install: {first:.2f} s, {first / peer:.1f}x (at most 8x)")
    print(f"with ogive, later: {later:.2f} s, {later / peer:.2f}x (at most 1.5x)")


def memory(name: str, X, y, size: int, **settings) -> None:
    """The peak of what NumPy allocates during a fit, which is all that the kernels work in."""
    model = LogisticRegression(**settings).fit(X, y)
    tracemalloc.start()
    start = time.perf_counter()
    model.fit(X, y)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{name}: {peak / 1e6:.0f} MB beside X's {size / 1e6:.0f} MB ({peak / size:.0%}), {seconds:.3g} s")


# Rows, columns, classes and settings, for each of the solver's ways. Ten times the rows or columns follow.
GROWTH = [
    ("ridge", (20_000, 300, 2), (200_000, 300, 2), {}),
    ("ridge", (20_000, 2000, 2), (200_000, 2000, 2), {}),
    ("ridge", (200, 10_000, 2), (200, 100_000, 2), {}),
    ("ridge", (30_000, 60, 100), (300_000, 60, 100), {}),
    ("lasso", (20_000, 500, 2), (200_000, 500, 2), {"l1_ratio": 1.0, "C": 0.01}),
]


def main() -> None:
    start_up()
    for penalty, *shapes, settings in GROWTH:
        for n, p, classes in shapes:
            X, y = datasets.gaussian(n, p, 0.5, classes)
            memory(f"{penalty} {n:,} x {p:,}, {classes} classes", X, y, X.nbytes, **settings)
    X, y = datasets.gaussian(10**6, 100)
    memory("dense 1M x 100", X, y, X.nbytes)
    random = np.random.default_rng(0)
    for n in (10**5, 10**6):
        X = scipy.sparse.random_array((n, n), density=20 / n, format="csr", rng=random)
        y = datasets.labels_from(X @ random.standard_normal(n), random)
        for penalty, l1_ratio in (("ridge", 0.0), ("lasso", 1.0)):
            memory(
                f"sparse {n:,} x {n:,}, {penalty}", X, y, X.data.nbytes + X.indices.nbytes, l1_ratio=l1_ratio
            )


if __name__ == "__main__":
    main()
