"""Data in partitions: time, memory and passes for files, and time, rounds and bytes on a Dask cluster.

python -m benchmarks.large write FOLDER ROWS     ROWS by 20 columns, as Parquet
python -m benchmarks.large command fit FOLDER --target y
python -m benchmarks.large cluster ogive         or dask-ml, in the peers' environment
"""

import logging
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np

ROWS_FOR_FILE, ROWS_FOR_GROUP = 5_000_000, 250_000


class Passes(logging.Handler):
    def __init__(self):
        super().__init__()
        self.starts = []
        logging.getLogger("ogive.passes").addHandler(self)
        logging.getLogger("ogive.passes").setLevel(logging.DEBUG)

    def emit(self, record):
        self.starts.append((record.getMessage(), time.perf_counter()))

    def report(self):
        ends = [start for _, start in self.starts[1:]] + [time.perf_counter()]
        steps = [f"{name} {end - start:.2f}" for (name, start), end in zip(self.starts, ends, strict=False)]
        return f"{len(steps)} passes, with the seconds from each to the next: {', '.join(steps)}"


def rows(seed, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    slopes = np.random.default_rng(0).standard_normal(n_columns) * 1.5 / n_columns**0.5
    return X, (X @ slopes + rng.logistic(size=n_rows) > 0.5).astype(np.int8)


def write(folder, n_rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    Path(folder).mkdir(exist_ok=True)
    for start in range(0, int(n_rows), ROWS_FOR_FILE):
        X, y = rows(start + 1, min(ROWS_FOR_FILE, int(n_rows) - start), 20)
        table = pa.table({f"x{at}": column for at, column in enumerate(X.T)} | {"y": y})
        pq.write_table(table, Path(folder, f"{start}.parquet"), ROWS_FOR_GROUP, use_dictionary=False)


def command(*arguments):
    start, passes = time.perf_counter(), Passes()
    from ogive.cli import main

    sys.argv = ["ogive", *arguments]
    try:
        main()
    finally:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        print(f"{time.perf_counter() - start:.1f} s, {peak:.0f} MB, {passes.report()}", file=sys.stderr)


def loopback_bytes():
    import psutil

    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def cluster(tool, n_rows=2_000_000, n_columns=50, n_parts=8):
    """Ridge at C=1 on arrays that two workers hold. The objective is computed outside either tool."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    height, n_columns = int(n_rows) // int(n_parts), int(n_columns)
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers, Client(workers):
        parts = [dask.delayed(rows)(seed + 1, height, n_columns) for seed in range(int(n_parts))]
        X = da.concatenate([da.from_delayed(part[0], (height, n_columns), float) for part in parts])
        y = da.concatenate([da.from_delayed(part[1], (height,), np.int8) for part in parts])
        wait(held := dask.persist(X, y))
        X, y = held
        passes = Passes()
        for tolerance in [None] * 4 if tool == "ogive" else [1e-1, 1e-1, 1e-2]:
            passes.starts.clear()
            model, sent, start = estimator(tool, tolerance), loopback_bytes(), time.perf_counter()
            model.fit(X, y)
            seconds, sent, report = time.perf_counter() - start, loopback_bytes() - sent, passes.report()
            coef = np.ravel(model.coef_)
            scores = X @ coef + float(np.ravel(model.intercept_)[0])
            value = (da.logaddexp(0, scores) - y * scores).sum().compute() + coef @ coef / 2
            print(f"tol {tolerance}: {seconds:.2f} s, objective {value:.6f}, {sent / 1e6:.2f} MB; {report}")


def estimator(tool, tolerance):
    if tool == "ogive":
        import ogive

        return ogive.LogisticRegression()
    from dask_ml.linear_model import LogisticRegression

    warnings.simplefilter("ignore")
    return LogisticRegression(solver="newton" if tool == "dask-ml" else tool, tol=tolerance)


if __name__ == "__main__":
    {"write": write, "command": command, "cluster": cluster}[sys.argv[1]](*sys.argv[2:])
