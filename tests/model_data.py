"""Invented data for the tests of models and commands."""

import numpy as np
import pandas as pd
from scipy.special import expit


def people(n=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n).round(1),
            "dose": rng.gamma(2.0, 1.5, n).round(3) + 0.01,
            "sex": rng.choice(["female", "male"], n),
            "site": rng.choice(["east", "north", "west"], n),
            "grade": rng.integers(1, 4, n),
            "smoker": rng.random(n) < 0.4,
        }
    )
    score = 0.04 * (data["age"] - 50) + 0.6 * np.log(data["dose"]) + 0.8 * (data["sex"] == "male") - 0.8
    data["y"] = (rng.random(n) < expit(score)).astype(int)
    noise = rng.gumbel(size=(n, 3))
    data["kind"] = np.array(["a", "b", "c"])[(np.outer(score, [0, 1, -1]) + noise).argmax(axis=1)]
    return data


def repeated(data, column):
    return data.loc[data.index.repeat(data[column])].reset_index(drop=True)
