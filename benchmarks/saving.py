"""Times `save`, `load` and `to_sql`, beside the standard library's JSON on the same values."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import ogive
from benchmarks.worker import best_time


def fitted(n_rows, n_columns, n_classes=2, n_levels=0, **options):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(n_rows, n_columns))).add_prefix("x")
    frame["y"] = pd.Categorical(random.integers(n_classes, size=n_rows))
    if n_levels:
        frame["shop"] = pd.Categorical([f"shop {row % n_levels}" for row in range(n_rows)])
    return ogive.fit("y ~ . + shop" if n_levels else "y ~ .", frame, **options)


MODELS = {
    "10 columns": lambda: fitted(500, 10),
    "1,500 columns, with covariance": lambda: fitted(6000, 1500, method="mle"),
    "1,000 columns, 100 classes, ridge": lambda: fitted(1000, 1000, 100, C=1e-4),
    "190,000 levels, ridge": lambda: fitted(380_000, 1, n_levels=190_000, C=1e-4),
}


def cells(model, path):
    model.save(path)
    size, content = path.stat().st_size, json.loads(path.read_bytes())
    calls = [
        lambda: model.save(path),
        lambda: path.with_suffix(".plain").write_text(json.dumps(content)),
        lambda: ogive.load(path),
        lambda: json.loads(path.read_bytes()),
        model.to_sql,
    ]
    return [f"{size / 1e3:,.0f} kB", *(f"{1e3 * best_time(call):,.2f} ms" for call in calls)]


if __name__ == "__main__":
    print("| model | file | `save` | `json.dumps` | `load` | `json.loads` | `to_sql` |")
    with TemporaryDirectory() as folder:
        for name, make in MODELS.items():
            print("|", " | ".join([name, *cells(make(), Path(folder, "model.json"))]), "|", flush=True)
