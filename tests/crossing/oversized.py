"""Calls that exceed a limit. As a script, it prints the error of each, under caps on memory and time."""

import json
import os
import resource
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import ogive

MOST_BYTES, MOST_SECONDS = 4 << 30, 10  # of the processor, so a busy machine does not count


def numbers(n_rows, n_columns, n_classes=2):
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return pd.DataFrame(values).add_prefix("x").assign(y=levels(n_rows, n_classes))


def levels(n_rows, count):
    return pd.Categorical.from_codes(np.arange(n_rows) % count, [f"level {at}" for at in range(count)])


def with_category(n_rows, n_levels, n_classes=2):
    return numbers(n_rows, 1, n_classes).assign(g=levels(n_rows, n_levels), h=levels(n_rows, n_levels - 2))


def joined(mark, count, term="x{}"):
    return mark.join(term.format(at) for at in range(count))


def fit(right_side, data=None, **options):
    return ogive.fit(f"y ~ {right_side}", numbers(200, 40) if data is None else data, **options)


def wide(n_classes):
    return scipy.sparse.eye_array(4000, 1_000_000, format="csr"), np.arange(4000) % n_classes


def hollow_file():
    Path("model.json").touch()
    os.truncate("model.json", 50 << 30)
    return "model.json"


def edited_model(depth=0):
    """A saved model whose first factor lies under `depth` logarithms."""
    content = json.loads((Path(__file__).parents[1] / "model" / "saved" / "ridge.json").read_text())
    del content["checksum"]
    factor = content["schema"]["factors"][0]
    for _ in range(depth):
        factor["expression"] = {"function": "log", "arguments": [factor["expression"]]}
    Path("model.json").write_text(json.dumps(content))
    return ogive.load("model.json")


def with_coefficients(count):
    model = edited_model()
    object.__setattr__(model.record.estimates, "coef", np.broadcast_to(0.0, (count, 1)))
    return model


# The limit as its message and docs/limits.md give it, and a call that exceeds it.
CALLS = {
    "classes of an estimator": (
        "5,000",
        lambda: ogive.LogisticRegression().fit(np.ones((20_000, 1)), np.arange(20_000) % 5001),
    ),
    "classes of a model": ("1,000", lambda: fit("x0", numbers(20_000, 1, 1001))),
    "ordered classes": ("1,000", lambda: fit("x0", numbers(20_000, 1, 1001), order=range(1001))),
    "coefficients of an estimator": ("500,000,000", lambda: ogive.LogisticRegression().fit(*wide(1000))),
    "coefficients of a path": ("500,000,000", lambda: ogive.regularization_path(*wide(2), Cs=10**9)),
    "coefficients of folds": ("500,000,000", lambda: ogive.LogisticRegressionCV(Cs=200).fit(*wide(2))),
    "coefficients of a model": ("500,000,000", lambda: fit("g:h", with_category(20_000, 2001, 999), C=1)),
    "levels": ("5,000,000", lambda: fit("g:h", with_category(30_000, 10_001), C=1)),
    "levels with contrasts": ("2,000", lambda: fit("C(g, contr.sum)", with_category(200_000, 50_001), C=1)),
    "a power of terms": ("100,000", lambda: fit(".**12")),
    "a product of terms": ("100,000", lambda: fit(joined(" * ", 40))),
    "categories in a term": ("10", lambda: fit(joined(":", 40, "C(x{} > 0)"))),
    "a spline": ("500", lambda: fit("bs(x0, df=1000000)")),
    "a polynomial": ("50", lambda: fit("poly(x0, 1000000, raw=True)")),
    "operations in a term": ("300", lambda: fit(f"I({joined(' + ', 3000, 'x0')})")),
    "maximum likelihood": ("6,000", lambda: fit("g", with_category(30_000, 6001), method="mle")),
    "Firth's method": ("1,000", lambda: fit("g", with_category(30_000, 1001), method="firth")),
    "an ordinal model": ("2,000", lambda: fit("g", with_category(30_000, 2003, 3), order=levels(3, 3))),
    "resamples": ("1,000,000", lambda: fit("x0").validate(resamples=10**9)),
    "a file to load": ("1 GiB", lambda: ogive.load(hollow_file())),
    "an endless file": ("1 GiB", lambda: ogive.load("/dev/zero")),
    "a file to save": ("1 GiB", lambda: with_coefficients(10**8).save("large.json")),
    "nesting in a file": ("50", lambda: edited_model(depth=51).save("deep.json")),
    "coefficients of a query": ("200,000", lambda: with_coefficients(200_001).to_sql()),
    "a term of a query": ("100,000", lambda: edited_model(depth=40).to_sql()),
}


def attempt(name):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    try:
        CALLS[name][1]()
    except ValueError as error:
        print(json.dumps([name, str(error)]), flush=True)


if __name__ == "__main__":
    import multiprocessing

    # Imports and compilation are no part of a refusal.
    fit("x0")
    fit("x0 + g", with_category(3000, 101), C=1)
    ogive.LogisticRegressionCV(Cs=1).fit(numbers(20, 1)[["x0"]], levels(20, 2))
    for name in sys.argv[1:] or CALLS:
        process = multiprocessing.get_context("fork").Process(target=attempt, args=(name,), name=name)
        process.start()
        process.join()
