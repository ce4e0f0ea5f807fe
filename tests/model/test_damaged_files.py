"""A damaged model file gives a clear error, or a model that works. FUZZ_SEEDS=0:2000 tries many more."""

import json
import os
import random
import warnings
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from model_data import people

import ogive
from ogive.tables import TableError

SEEDS = range(*map(int, os.environ.get("FUZZ_SEEDS", "4").split(":")))
FOLDER = Path(__file__).parent
ROWS = people(8).assign(set=np.arange(8) // 4, old=True)
CODE = "__import__('os')._exit(9)"
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 99, 0.5, -0.5, 1e308, -1e308, 5e-324, 2**63, 10**400, np.nan, np.inf),
    *(
        "",
        "x",
        "\0",
        "\ud800",
        "{0}%s",
        CODE,
        "category",
        "date",
        "counts",
        "fraction",
        "cluster",
        "ridge",
        "+inf",
    ),
    *([], {}, [[]], [None], {"value": "x"}, {"value": 1.0}, {"code": CODE, "columns": [], "scope": {}}),
]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """The text of a model of each kind and method."""
    path, data = tmp_path_factory.mktemp("originals") / "model.json", people()
    models = [ogive.load(each) for each in [FOLDER / "model_version_1.json", *sorted(FOLDER.glob("saved/*"))]]
    models += [
        ogive.fit("y ~ C(grade, contr.sum) + I(site == 'east')", data, method="firth", offset="dose"),
        ogive.fit("kind ~ poly(age, 2) + smoker", data, method="ridge", bounds={"smoker": (0, None)}),
        ogive.fit("y ~ age - 1", data, trials="grade", cluster="site"),
        ogive.fit("I(age > 50) ~ old + dose", data.assign(old=data["age"] > 50), method="mle"),
    ]
    return [model.save(path) or path.read_bytes() for model in models]


def with_damaged_bytes(text, draw):
    at, other, length = draw.randrange(len(text)), draw.randrange(len(text)), draw.choice([1, 1, 3, 40, 512])
    return draw.choice(
        [
            text[:at] + bytes([text[at] ^ 1 << draw.randrange(8)]) + text[at + 1 :],
            text[:at] + bytes([draw.choice(b'0123456789-.e,"[]{}')]) + text[at + draw.randrange(2) :],
            text[:at] + text[at + length :],
            text[:at] + text[other : other + length] + text[at:],
            text[:at] + bytes(length) + text[at + length :],
            text[:at] + b"[" * 5000 + text[at:],
            text[:at],
        ]
    )


def some_place(content, draw):
    parent, key = content, draw.choice([*content, *["schema"] * 8, "outcome", "account"])
    while isinstance(child := parent[key], dict | list) and child and draw.random() < 0.9:
        parent, key = child, draw.choice(list(child) if isinstance(child, dict) else range(len(child)))
    return parent, key


def with_damaged_value(text, draw, has_checksum):
    content = json.loads(text)
    if not has_checksum:
        del content["checksum"]
    (parent, key), (source, origin) = some_place(content, draw), some_place(content, draw)
    action, value = draw.random(), parent[key]
    if action < 0.1:
        del parent[key]
    elif action < 0.2 and isinstance(parent, list):
        parent.insert(key, value)
    elif action < 0.3:
        parent[key] = deepcopy(source[origin])
    else:
        alike = [each for each in ODD_VALUES if type(each) is type(value) and action < 0.7]
        parent[key] = draw.choice(alike if len(alike) > 1 else ODD_VALUES)
    return json.dumps(content).encode()


def loaded(text, folder):
    (folder / "damaged.json").write_bytes(text)
    try:
        return ogive.load(folder / "damaged.json")
    except ogive.ModelError as error:
        assert "damaged.json" in str(error) and len(str(error)) < 1000
        return None


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_is_refused_or_is_the_same_model(originals, seed, tmp_path):
    draw = random.Random(seed)
    for text in originals * 10:
        for damaged in (with_damaged_bytes(text, draw), with_damaged_value(text, draw, has_checksum=True)):
            if model := loaded(damaged, tmp_path):
                model.save(tmp_path / "again.json")
                assert json.loads((tmp_path / "again.json").read_bytes()) == json.loads(text)


@pytest.mark.parametrize("seed", SEEDS)
def test_without_a_checksum_it_is_refused_or_works(originals, seed, tmp_path):
    draw = random.Random(seed)
    for text in originals * 4:
        if model := loaded(with_damaged_value(text, draw, has_checksum=False), tmp_path):
            with warnings.catch_warnings(action="ignore"):
                use(model)


def use(model):
    assert repr(model) and model.to_dict() and len(model.odds_ratios()) <= len(model.coefficients())
    # A model may now name a column that the rows lack, or be of a kind without these.
    for call in (
        model.to_sql,
        model.covariance,
        lambda: model.predict_interval(ROWS),
        lambda: repr(model.evaluate(ROWS)),
    ):
        with suppress(ogive.ModelError, TableError):
            call()
    with suppress(ogive.ModelError, TableError):
        chances = model.predictions(ROWS).filter(like="probability_").dropna()
        assert (chances >= 0).all(axis=None) and np.allclose(chances.sum(axis=1), 1)
