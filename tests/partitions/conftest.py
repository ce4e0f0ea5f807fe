import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def people():
    """Sorted by outcome, with a level that only the last rows have, gaps, and rows of no weight."""
    rng, n = np.random.default_rng(5), 9000
    frame = pd.DataFrame(
        {
            "age": rng.gamma(9, 5, n).round(3),
            "year": 2000.0 + rng.integers(0, 25, n),
            "dose": rng.normal(size=n),
            "city": rng.choice(list("abcdefg"), n),
            "ward": rng.integers(1, 13, n),
            "w": rng.integers(0, 4, n).astype(float),
            "shift": rng.normal(0, 0.3, n),
            "firm": rng.integers(0, 150, n),
            "tries": rng.integers(1, 6, n),
        }
    )
    score = 0.03 * (frame.age - 45) + 0.8 * frame.dose + 0.5 * (frame.city == "b") + frame["shift"]
    frame["y"] = (rng.random(n) < expit(score)).astype(int)
    frame["wins"] = rng.binomial(frame.tries, expit(score))
    frame["kind"] = pd.cut(score + rng.logistic(size=n), [-99, -1, 1, 99], labels=False).map(
        dict(enumerate("xyz"))
    )
    frame = frame.sort_values("y", ignore_index=True)
    frame.loc[[*range(4400, 4420), *range(n - 40, n)], "city"] = "A rare one"
    frame.loc[4400:4419, "y"] = 0
    frame.loc[rng.choice(n, 50), "dose"] = np.nan
    frame.loc[:99, "age"] = np.nan
    return frame


@pytest.fixture(scope="session")
def cuts(people):
    """Uneven partitions: one is empty, one has one row, and one has no complete row."""
    ends = [0, 100, 100, 101, 3000, 3500, 8000, len(people)]
    return [people.iloc[ends[at] : ends[at + 1]] for at in range(len(ends) - 1)]


@pytest.fixture(scope="session")
def folder(cuts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for number, part in enumerate(cuts):
        part.to_parquet(folder / f"part.{number + 5}.parquet", index=False, row_group_size=2000)
    (folder / "_SUCCESS").write_text("done")
    return folder


@pytest.fixture(scope="session")
def csv(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "people.csv"
    people.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def same_model():
    def check(found, expected):
        assert (found.method, found.n_obs, found.classes) == (
            expected.method,
            expected.n_obs,
            expected.classes,
        )
        assert found.converged
        assert found.record.intake.counts() == expected.record.intake.counts()
        for figure in ("loglik", "deviance", "null_deviance"):
            assert getattr(found, figure) == pytest.approx(getattr(expected, figure), rel=1e-9)
        pd.testing.assert_frame_equal(found.coefficients(), expected.coefficients(), rtol=1e-5, atol=1e-7)

    return check
