"""Files that earlier releases wrote, from `people()`. They stay as they are, and must load whole."""

import json
from pathlib import Path

import numpy as np
import pytest
from model_data import people, repeated
from numpy.testing import assert_allclose
from scipy.special import softmax
from statsmodels.api import MNLogit
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import ogive

SAVED = Path(__file__).with_name("saved")


def columns(data, **levels):
    flags = [data[name] == level for name, own in levels.items() for level in own]
    return np.column_stack([data["age"], np.log(data["dose"]), *flags]).astype(float)


def is_within(old, new):
    """Whether `new` holds all of `old`. It may have further keys."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(is_within, old, new)) if isinstance(old, list) else old == new


@pytest.mark.parametrize(
    "path", [SAVED.with_name("model_version_1.json"), *sorted(SAVED.iterdir())], ids=lambda path: path.stem
)
def test_nothing_in_a_file_is_lost(path, tmp_path):
    model = ogive.load(path)
    model.save(tmp_path / "again.json")
    assert is_within(json.loads(path.read_text()), json.loads((tmp_path / "again.json").read_text()))
    assert model.coefficients()["term"].iloc[-1] in repr(model)


def test_multinomial():
    model, data = ogive.load(SAVED / "multinomial.json"), repeated(people(), "grade")
    X = np.column_stack((np.ones(len(data)), columns(data, site=["north", "west"])))
    expected = MNLogit(data["kind"], X).fit(disp=0)
    assert (model.kind, model.classes, model.n_obs) == ("multinomial", ("a", "b", "c"), len(data))
    assert_allclose(model.predict_proba(data), expected.predict(), rtol=1e-6)
    assert_allclose(model.coefficients()["std_error"], np.ravel(expected.bse, "F"), rtol=1e-6)
    assert_allclose(model.aic, expected.aic)


def test_ordinal():
    model, data = ogive.load(SAVED / "ordinal.json"), people()
    peer = OrderedModel(
        data["kind"].map("cab".index).to_numpy(), columns(data, site=["north", "west"]), distr="logit"
    )
    expected = peer.fit(method="newton", disp=0)
    assert (model.kind, model.classes) == ("ordinal", ("c", "a", "b"))
    assert_allclose(model.predict_proba(data), expected.predict(), rtol=1e-5)
    assert_allclose(model.coefficients()["std_error"][:5], expected.bse[:5], rtol=1e-4)
    assert_allclose(model.aic, expected.aic)
    assert "proportional odds" in " ".join(repr(model).split())


@pytest.mark.filterwarnings("ignore:Dropped")
def test_conditional():
    model, data = ogive.load(SAVED / "conditional.json"), people().assign(set=np.arange(400) // 4)
    X = columns(data, sex=["male"])
    expected = ConditionalLogit(data["y"].to_numpy(), X, groups=data["set"].to_numpy()).fit(method="newton")
    assert (model.kind, model.threshold, model.sets.n_sets) == ("conditional", 0.3, 100)
    assert_allclose(
        model.predict_proba(data)[1], softmax((X @ expected.params).reshape(-1, 4), 1).ravel(), rtol=1e-6
    )
    assert_allclose(model.coefficients()["std_error"], expected.bse, rtol=1e-4)
