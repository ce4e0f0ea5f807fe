"""Dask collections, on local threads and on a cluster of worker processes on loopback."""

import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.metrics import log_loss

import ogive
from ogive.model.errors import ModelError

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

FORMULA = "y ~ bs(age, df=4) + year + dose + city"
HEIGHTS = (0, 1, 2999, 500, 0, 2500, *[200] * 10)


def spread(cuts):
    return dd.from_map(lambda part: part, cuts, meta=cuts[0].iloc[:0])


def arrays(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(8000, 6)) * [1, 1, 1, 30, 0.01, 1] + [0, 0, 2000, 0, 0, 0]
    y = (X[:, :2] @ rng.normal(size=(2, n_classes)) + rng.gumbel(size=(8000, n_classes))).argmax(axis=1)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def objective(model, X, y, weights, offset, C, ratio):
    total = log_loss(y, model.predict_proba(X, offset), sample_weight=weights, normalize=False)
    return total + (ratio * np.abs(model.coef_).sum() + (1 - ratio) / 2 * (model.coef_**2).sum()) / C


@pytest.fixture(scope="module")
def client():
    how = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    how["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **how
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("C", "ratio"), [(0.05, 0.0), (0.05, 1.0), (0.05, 0.5), (np.inf, 0.0)])
def test_arrays_give_the_fit_in_memory(n_classes, C, ratio):
    X, y = arrays(n_classes)
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 3, len(y)) * (np.arange(len(y)) < 7800)
    offset = rng.normal(0, 0.2, (len(y), 3) if n_classes == 3 else len(y))
    found, expected = (ogive.LogisticRegression(C=C, l1_ratio=ratio) for _ in range(2))
    found.fit(da.from_array(X, (HEIGHTS, 4)), da.from_array(y, 777), weights, offset)
    expected.fit(X, y, weights, offset)
    values = [objective(model, X, y, weights, offset, C, ratio) for model in (found, expected)]
    assert found.converged_
    assert values[0] == pytest.approx(values[1], rel=1e-9)


def test_balanced_classes_agree_with_scikit_learn():
    X, y = arrays(3)
    how = {"class_weight": "balanced", "fit_intercept": False}
    found = ogive.LogisticRegression(**how).fit(da.from_array(X, (HEIGHTS, 6)), y)
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **how).fit(X, y)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-6)


def test_many_columns_take_the_hessian_in_a_pass_of_its_own():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 300))
    y = X[:, 0] + rng.logistic(size=3000) > 0
    found = ogive.LogisticRegression().fit(da.from_array(X, (1000, 300)), y)
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("how", [{"standardize": True, "l1_ratio": 0.5, "C": 0.01}, {"C": np.inf}])
def test_frames_with_categories_and_lazy_predictions(how, people, cuts):
    columns, rows, frame = ["age", "city", "dose"], people.dropna(), spread(cuts).dropna()
    found = ogive.LogisticRegression(**how).fit(frame[columns], frame.kind, frame.w)
    expected = ogive.LogisticRegression(**how).fit(rows[columns], rows.kind, rows.w)
    assert found.coef_names_.tolist() == expected.coef_names_.tolist()
    assert found.feature_names_in_.tolist() == columns
    for name in ("predict_proba", "predict_log_proba"):
        lazy = getattr(found, name)(frame[columns])
        assert isinstance(lazy, da.Array)
        np.testing.assert_allclose(lazy.compute(), getattr(expected, name)(rows[columns]), atol=1e-5)
    assert found.predict(frame[columns]).compute().tolist() == expected.predict(rows[columns]).tolist()
    assert found.score(frame[columns], frame.kind) == expected.score(rows[columns], rows.kind)


def test_padded_levels_and_long_ids_mean_the_same_in_every_partition(people, same_model):
    frame = people.dropna().assign(firm=lambda rows: rows.firm + 10**17)
    frame.loc[6000:, "city"] = " " + frame.city
    found = ogive.fit(FORMULA, spread([frame.loc[:5999], frame.loc[6000:]]), cluster="firm")
    same_model(found, ogive.fit(FORMULA, frame, cluster="firm"))
    assert found.record.account.n_clusters == 150


def test_ordinal_and_conditional_models_are_refused_but_an_ordinal_one_predicts(people):
    rows = people.dropna().astype({"kind": pd.CategoricalDtype(["z", "x", "y"], ordered=True)})
    frame = spread([rows.iloc[:4000], rows.iloc[4000:]])
    with pytest.raises(ModelError, match="An ordinal model needs all rows"):
        ogive.fit("kind ~ dose", frame)
    assert ogive.fit("C(kind) ~ dose", frame).classes == ("z", "x", "y")
    ordinal = ogive.fit("kind ~ dose", rows)
    pd.testing.assert_frame_equal(ordinal.predict_proba(frame).compute(), ordinal.predict_proba(rows))
    assert ordinal.evaluate(frame).log_loss == pytest.approx(ordinal.evaluate(rows).log_loss)
    with pytest.raises(ModelError, match="needs them all in memory"):
        ogive.fit("y ~ dose", rows.iloc[::10], strata="firm").predict(frame)


def test_columns_of_one_parquet_frame_stay_aligned(people, folder):
    frame, rows = dd.read_parquet(folder), people[["year", "city", "ward", "shift"]]
    found = ogive.LogisticRegression().fit(frame[list(rows)], frame.y, frame.w)
    expected = ogive.LogisticRegression().fit(rows, people.y, people.w)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-6)


def test_a_path_and_the_check_for_separation():
    X, y = arrays(2)
    lazy = da.from_array(X, (HEIGHTS, 6))
    found, expected = (ogive.regularization_path(each, y, Cs=4, offset=X[:, 5]) for each in (lazy, X))
    np.testing.assert_allclose(found.Cs, expected.Cs, rtol=1e-6)
    np.testing.assert_allclose(found.coef, expected.coef, atol=1e-4)
    assert ogive.separation(lazy, y).kind == "none"
    apart = X[:, 0] + X[:, 1] > 0.3
    verdict = ogive.separation(lazy, apart)
    assert (verdict.kind, len(verdict.rows)) == ("complete", len(y))
    assert ((verdict.direction[0] + X @ verdict.direction[1:] > 0) == apart).all()
    with pytest.raises(ValueError, match=r"Complete separation.*Use a finite C"):
        ogive.LogisticRegression(C=np.inf).fit(lazy, apart)


def test_bad_input_and_refusals():
    X, y = arrays(2)
    lazy, model = da.from_array(X, (1000, 6)), ogive.LogisticRegression()
    spoiled = X.copy()
    spoiled[7001, 3] = np.nan
    for call, message in [
        (lambda: model.fit(da.from_array(spoiled, (1000, 6)), y), "column 3 has missing values"),
        (lambda: model.fit(lazy, y[1:]), "8000 rows where y has 7999"),
        (lambda: model.fit(lazy, 0 * y), "only one class"),
        (lambda: model.fit(da.zeros((10, 5000)), y[:10]), "limited to 3,000 coefficients"),
        (lambda: ogive.LogisticRegressionCV().fit(lazy, y), "needs all rows in memory"),
        (lambda: ogive.best_line(lazy, y), "needs all rows in memory"),
        (lambda: ogive.fit("y ~ x", lazy), "needs a Dask frame"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_an_ordered_outcome_is_refused_before_any_pass(people, caplog):
    frame = people.assign(kind=pd.Categorical(people.kind, list("xyz"), ordered=True))
    with caplog.at_level(logging.DEBUG, "ogive.passes"), pytest.raises(ModelError, match=r"model C\(kind\)"):
        ogive.fit("kind ~ age", dd.from_pandas(frame, npartitions=3))
    assert not caplog.messages


def test_without_the_extra_the_error_says_how_to_install_it(csv, monkeypatch):
    import ogive.engine.partitions

    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "ogive.engine.partitions.cluster", raising=False)
    monkeypatch.delattr(ogive.engine.partitions, "cluster", raising=False)
    with pytest.raises(ModelError, match=r"pip install '\.\[dask\]'"):
        ogive.fit(FORMULA, csv, scheduler=object())


def test_a_frame_on_the_current_client(client, people, cuts, same_model):
    rows = people.dropna()
    with client.as_current(), distributed.get_task_stream(client) as stream:
        model = ogive.fit(FORMULA, spread(cuts), cluster="firm", weights="w")
        lazy = model.predictions(spread(cuts).dropna(), keep=["firm"])
        found = client.compute(lazy).result()
        judged = model.evaluate(spread(cuts).dropna())
    assert len({task["worker"] for task in stream.data}) == 2
    same_model(model, expected := ogive.fit(FORMULA, people, cluster="firm", weights="w"))
    pd.testing.assert_frame_equal(found.iloc[:, :-1], expected.predictions(rows, keep=["firm"]).iloc[:, :-1])
    assert judged.log_loss == pytest.approx(expected.evaluate(rows).log_loss, rel=1e-8)


def test_the_command_has_the_workers_read_the_files(client, people, folder, tmp_path, same_model):
    arguments = [
        "fit",
        folder,
        "--formula",
        FORMULA,
        "--scheduler",
        client.scheduler.address,
        "--out",
        "m.json",
    ]
    with distributed.get_task_stream(client) as stream:
        done = subprocess.run(
            [sys.executable, "-m", "ogive", *arguments], cwd=tmp_path, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    assert stream.data
    same_model(ogive.load(tmp_path / "m.json"), ogive.fit(FORMULA, people))


def test_losing_a_worker_changes_no_bit(client, folder, caplog):
    expected = ogive.fit(FORMULA, folder, cov="HC1", scheduler=client)
    lost = []

    class KillsAWorker(logging.Handler):
        def emit(self, record):
            if record.getMessage() == "evaluate" and not lost:
                holders = {address: len(keys) for address, keys in client.has_what().items()}
                lost.append(max(holders, key=holders.get))
                client.restart_workers(lost, timeout=120)  # ends its process, with all that it holds

    logger, handler = logging.getLogger("ogive.passes"), KillsAWorker()
    logger.addHandler(handler)
    try:
        with caplog.at_level(logging.DEBUG, "ogive.passes"):
            found = ogive.fit(FORMULA, folder, cov="HC1", scheduler=client)
    finally:
        logger.removeHandler(handler)
    assert lost[0] not in client.nthreads()
    pd.testing.assert_frame_equal(found.coefficients(), expected.coefficients(), check_exact=True)
