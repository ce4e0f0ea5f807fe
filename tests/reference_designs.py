"""The reference cases and hard inputs as plain arrays, built without the formula layer."""

import numpy as np
import pandas as pd
from shared_data import hard_input, reference_case

from ogive.engine import Binomial, Dense, Loss, Multinomial


def reference_loss(name):
    """A case's results, its loss and its matrix of predictors."""
    case, data = reference_case(name)
    X = np.column_stack([_term(data, term) for term in case["terms"][1:]])
    weights = data[case["weights"]].to_numpy(float) if case["weights"] else None
    target = data[case["target"]]
    if case["classes"]:
        likelihood = Multinomial(pd.Index(case["classes"]).get_indexer(target), len(case["classes"]), weights)
    elif case["trials"]:
        likelihood = Binomial(target / data[case["trials"]], data[case["trials"]].to_numpy(float))
    else:
        likelihood = Binomial(target.astype(str) == str(case["event"]), weights)
    offset = data[[case["offset"]]].to_numpy(float) if case["offset"] else None
    return case["results"], Loss(Dense(X, weights=weights), likelihood, offset), X


def hard_loss(name):
    """A hard input's expected values and its loss."""
    case, data = hard_input(name)
    X, y = data.filter(regex=r"^x\d").to_numpy(float), data["y"].to_numpy(int)
    weights = data["sample_weight"].to_numpy(float) if "sample_weight" in data else None
    likelihood = Binomial(y, weights) if y.max() == 1 else Multinomial(y, y.max() + 1, weights)
    offset = data[["offset"]].to_numpy(float) if "offset" in data else None
    return case["expected"], Loss(Dense(X), likelihood, offset)


def assert_matches(got, want, rtol):
    """Compare a table with a reference, which has classes in rows and `None` where it is undefined."""
    want = np.array(want, dtype=float)
    got = np.swapaxes(got, 0, 1).reshape(want.shape)
    known = ~np.isnan(want)
    np.testing.assert_allclose(got[known], want[known], rtol=rtol, atol=1e-12)


def _term(data, term):
    column = np.ones(len(data))
    for factor in term.split(":"):
        name, _, level = factor.partition("[")
        column = column * (data[name].astype(str) == level[:-1] if level else data[name]).to_numpy(float)
    return column


def standard_errors(information):
    """NaN for an intercept that is not in the model."""
    errors = np.sqrt(information.covariance().diagonal()).reshape(information.shape)
    return np.where(errors > 0, errors, np.nan)
