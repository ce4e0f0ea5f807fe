"""Fits to files in batches. The fit in memory, which other tests hold to R's answers, is the reference."""

import logging
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import ogive
from ogive.engine.partitions import Batches
from ogive.model.errors import ModelError, UnscoredRowsWarning
from ogive.model.formula.expressions import Column
from ogive.model.partitioned import recipe
from ogive.model.partitioned.learning import Rows, _quantiles
from ogive.tables import TableError, write_table

SMALL = {"memory_limit": "100kB"}
PLAIN = "y ~ age + year + dose + city"
CASES = {
    "plain": (PLAIN, {}),
    "dot": ("y ~ . - wins - kind", {}),
    "no intercept": ("y ~ 0 + city + dose", {"offset": "shift"}),
    "weights and offset": (PLAIN, {"weights": "w", "offset": "shift"}),
    "multinomial": ("kind ~ age + dose + city", {"weights": "w", "offset": "shift"}),
    "one against the rest": ("kind ~ dose", {"event": "y"}),
    "trials": ("wins ~ age + dose", {"trials": "tries", "cov": "HC0"}),
    "learned outcome": ("I(age > median(age)) ~ dose + y", {}),
    "splines": ("y ~ bs(age, df=6) + ns(year, 3) + poly(dose, 3)", {"weights": "w"}),
    "scaling": ("y ~ scale(age) * C(ward) + center(np.log(year)) + C(np.floor(age / 60) > 0)", {}),
    "redundant": ("y ~ dose + I(2 * dose + 1) + city + I(city == 'b')", {}),
    "HC1": (PLAIN, {"cov": "HC1", "weights": "w"}),
    "HC3": (PLAIN, {"cov": "HC3"}),
    "clusters": (PLAIN, {"cluster": "firm", "weights": "w"}),
    "ridge": (PLAIN, {"C": 0.01, "weights": "w"}),
    "lasso": ("kind ~ age + year + dose + city", {"method": "lasso", "C": 0.02}),
    "elastic net": (PLAIN, {"C": 0.01, "l1_ratio": 0.3, "bounds": {"dose": (None, 0.5)}}),
}


def command(*arguments, **how):
    return subprocess.run(
        [sys.executable, "-m", "ogive", *map(str, arguments)], capture_output=True, text=True, **how
    )


@pytest.mark.parametrize("case", CASES)
def test_batches_give_the_fit_in_memory(case, people, folder, same_model):
    formula, options = CASES[case]
    same_model(ogive.fit(formula, folder, **options, **SMALL), ogive.fit(formula, people, **options))


def test_a_csv_in_batches_agrees_with_statsmodels(people, csv):
    rows = people.dropna()
    expected = smf.logit(PLAIN, rows).fit(disp=0, cov_type="HC0")
    table = ogive.fit(PLAIN, csv, cov="HC0", **SMALL).coefficients().set_index("term")
    np.testing.assert_allclose(table.estimate[expected.params.index], expected.params, rtol=1e-6)
    np.testing.assert_allclose(table.std_error[expected.params.index], expected.bse, rtol=1e-6)


@pytest.mark.parametrize("pattern", ["", "part.*.parquet"])
def test_a_small_folder_or_pattern_is_held_in_memory(pattern, people, folder, same_model):
    model = ogive.fit(PLAIN, folder / pattern)
    same_model(model, ogive.fit(PLAIN, people))
    assert model.influence().index.tolist() == people.dropna().index.tolist()


def test_a_fit_and_its_evaluation_take_few_passes_and_parse_once(csv, caplog, monkeypatch):
    from ogive.tables.delimited import DelimitedGrid

    lines, cells = [], DelimitedGrid.cells
    monkeypatch.setattr(DelimitedGrid, "cells", lambda *how: lines.append(found := cells(*how)) or found)
    with caplog.at_level(logging.DEBUG, "ogive.passes"):
        ogive.fit(PLAIN, csv, **SMALL).evaluate()
    assert len(lines) > 5
    assert np.concatenate([each.lines for each in lines]).tolist() == list(range(2, 9002))
    assert caplog.messages.count("survey_sample") == caplog.messages.count("census") == 1


def test_quoted_line_breaks_and_a_bad_cell_far_down(people, tmp_path, same_model):
    frame = people.assign(city=people.city + ' "north"\nside').drop(columns="kind")
    frame.to_csv(path := tmp_path / "a.csv", index=False, sep=";", decimal=",")
    same_model(ogive.fit(PLAIN, path, separator=";", **SMALL), ogive.fit(PLAIN, path, separator=";"))
    frame.astype({"year": object}).assign(year=lambda f: f.year.mask(f.index == 8000, "soon")).to_csv(
        path, index=False
    )
    with pytest.raises(TableError, match=r"line 16002 of .*a\.csv: 'soon' is not a number"):
        ogive.fit(PLAIN, path, **SMALL)


@pytest.mark.parametrize("limit", [{}, SMALL])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="age"), r"b\.csv.* lacks 'age'"),
        (lambda f: f.assign(more=1.5), r"b\.csv.* has 'more'"),
        (lambda f: f.assign(year="late"), r"'year' holds text in .*b\.csv"),
        (lambda f: f.assign(city=f.city.str.upper()), "in one file or part"),
    ],
)
def test_files_that_disagree_are_named(change, message, limit, people, tmp_path):
    people.iloc[::2].to_csv(tmp_path / "a.csv", index=False)
    change(people.iloc[1::2]).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(TableError, match=message):
        ogive.fit("y ~ . - wins - kind", tmp_path, **limit)


def test_ids_are_left_out_and_late_values_are_seen(people, tmp_path):
    frame = people[["y", "dose"]].assign(n=range(9000), tag=[f"t{at}" for at in range(9000)], late=np.nan)
    frame.loc[4000:4900, "late"] = people.shift(1).year
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    model = ogive.fit("y ~ .", path, drop_ids=True, C=1.0, **SMALL)
    assert model.record.intake.left_out == {"n": "an ID", "tag": "an ID"}
    assert model.n_obs == len(frame.dropna())


def test_separation_is_found_and_a_single_row_undoes_it(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60_000), "y": rng.integers(0, 2, 60_000), "flag": 0})
    frame.loc[frame.index[frame.y == 1][:3000], "flag"] = 1
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=20_000)
    with pytest.raises(ModelError, match="Quasi-complete separation: flag predicts 3,000 rows"):
        ogive.fit("y ~ x + flag", path, method="mle", **SMALL)
    model = ogive.fit("y ~ x + flag", path, **SMALL)
    assert (model.method, model.record.account.verdict.n_rows) == ("ridge", 3000)
    assert model.separation.status.tolist() == ["finite", "finite", "+inf"]
    assert "flag" in str(model.summary())
    frame.loc[41_234, ["flag", "y"]] = 1, 0
    frame.to_parquet(path, row_group_size=20_000)
    model = ogive.fit("y ~ x + flag", path, **SMALL)
    assert model.separation.kind == "none"
    assert model.loglik == pytest.approx(smf.logit("y ~ x + flag", frame).fit(disp=0).llf, rel=1e-10)


def test_c_is_chosen_on_held_out_rows(people, folder):
    model = ogive.fit(PLAIN, folder, method="ridge", **SMALL)
    assert model.record.account.search is not None
    assert model.loglik == pytest.approx(ogive.fit(PLAIN, people, C=model.C).loglik, rel=1e-7)


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"weights": "w"}, {"C": 0.1}])
def test_folds_hold_out_every_individual_once(options, people, folder):
    model = ogive.fit(PLAIN, folder, **options, **SMALL)
    found = model.cross_validate(folds=3)
    assert found.n == model.n_obs
    assert 0 < found.log_loss + model.loglik / model.n_obs < 0.005


@pytest.mark.parametrize("formula", [PLAIN, "kind ~ age + dose"])
def test_evaluation_in_batches_agrees_with_scikit_learn(formula, people, folder):
    model, rows = ogive.fit(formula, people), people.dropna()
    with pytest.warns(UnscoredRowsWarning):
        found = model.evaluate(folder, **SMALL)
    y, chances = rows[formula.split()[0]], model.predict_proba(rows).to_numpy()
    chances = chances[:, 1] if formula == PLAIN else chances
    assert (found.n, found.n_unscored) == (len(rows), len(people) - len(rows))
    assert found.log_loss == pytest.approx(log_loss(y, chances), rel=1e-12)
    assert found.brier == pytest.approx(brier_score_loss(y, chances), rel=1e-12)
    assert found.accuracy == pytest.approx((model.predict(rows) == y).mean())
    assert found.auc == pytest.approx(roc_auc_score(y, chances, multi_class="ovr"), abs=1e-5)
    assert found.auc_se == pytest.approx(model.evaluate(rows).auc_se, rel=0.02)


def test_predictions_in_batches_keep_their_order(people, csv):
    model = ogive.fit(PLAIN, people)
    with pytest.warns(
        UnscoredRowsWarning, match=f"^{len(people) - len(people.dropna())} of 9,000 rows"
    ) as caught:
        found = model.predict_proba(csv, **SMALL)
    assert len(caught) == 1
    with pytest.warns(UnscoredRowsWarning):
        pd.testing.assert_frame_equal(found, model.predict_proba(people))


def test_the_commands_stream_and_leave_no_files(people, folder, csv, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    how = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(scratch)}}
    limit = ("--memory-limit", "100kB")
    done = command("fit", csv, "--formula", PLAIN, "--out", "m.json", *limit, **how)
    assert "cross-validation" in done.stdout, done.stderr
    with pytest.warns(UnscoredRowsWarning):
        expected = ogive.fit(PLAIN, people).predict_proba(people)[1]
    for name, read in (("p.csv", pd.read_csv), ("p.parquet", pd.read_parquet)):
        done = command("predict", "m.json", folder, "--keep", "firm", "--out", name, *limit, **how)
        assert "Wrote 9,000 rows" in done.stderr
        np.testing.assert_allclose(read(tmp_path / name).probability_1, expected, rtol=1e-6)
        assert read(tmp_path / name).firm.tolist() == people.firm.tolist()
    assert (
        "would overwrite"
        in command("predict", "m.json", folder, "--out", folder / "part.5.parquet", **how).stderr
    )
    assert "undefined" in command("fit", csv, "--formula", "y ~ log(dose)", *limit, **how).stderr
    assert (
        "needs all rows" in command("fit", csv, "--target", "y", "--report", "r.html", *limit, **how).stderr
    )
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (PLAIN, {"method": "firth"}, "Firth's method needs all rows"),
        (PLAIN, {"strata": "firm"}, "conditional models need all rows"),
        ("y ~ cr(age, df=4)", {}, "Use ns or bs"),
        (PLAIN, {"level_case": "merge"}, "needs all rows"),
        (PLAIN, {"memory_limit": "lots"}, "no amount of memory"),
    ],
)
def test_refusals_come_before_any_pass(formula, options, message, csv, caplog):
    with caplog.at_level(logging.DEBUG, "ogive.passes"), pytest.raises(ValueError, match=message):
        ogive.fit(formula, csv, **SMALL | options)
    assert not caplog.messages


@pytest.mark.parametrize("formula", ["y ~ C(a):C(b)", "many ~ ."])
def test_too_many_coefficients_are_refused_on_the_first_partition(formula, tmp_path, caplog):
    frame = pd.DataFrame(np.random.default_rng(0).integers(70, size=(900, 50))).add_prefix("x")
    frame = frame.assign(a=frame.x0, b=frame.x1, y=frame.x2 % 2, many="c" + frame.x3.astype(str))
    frame.to_parquet(tmp_path / "1.parquet")
    (tmp_path / "2.parquet").write_bytes(b"PAR1 never read PAR1")
    with (
        caplog.at_level(logging.DEBUG, "ogive.passes"),
        pytest.raises(ModelError, match="3,000 coeff"),
    ):
        ogive.fit(formula, tmp_path, memory_limit=1)
    assert not caplog.messages


def test_an_id_does_not_count_towards_the_coefficients(people, tmp_path):
    frame = people[["year", "y"]].assign(customer=[f"c{row}" for row in people.index])
    frame.to_parquet(tmp_path / "1.parquet")
    assert ogive.fit("y ~ .", tmp_path, memory_limit=1).coefficients().term.tolist() == ["Intercept", "year"]


def test_a_file_without_rows_may_come_first(people, tmp_path):
    rows, model = people.dropna()[:50], ogive.fit(PLAIN, people)
    for number, part in enumerate((rows[:0], rows, rows[:0])):
        part.to_csv(tmp_path / f"{number}.csv", index=False)
    for reading in ({}, {"memory_limit": 1}):
        write_table(model.prediction_batches(tmp_path, ["firm"], **reading), out := tmp_path / "_p.parquet")
        np.testing.assert_allclose(pd.read_parquet(out).probability_1, model.predict_proba(rows)[1])
        assert model.evaluate(tmp_path, **reading).n == 50


def test_what_needs_the_rows_says_so(csv):
    model = ogive.fit(PLAIN, csv, **SMALL)
    for call in (model.influence, model.validate, model.marginal_effects, model.term_tests):
        with pytest.raises(ModelError, match="these are in partitions"):
            call()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 6000), st.integers(1, 5), st.sampled_from([0, 1, 9]))
def test_quantiles_over_partitions_are_those_of_the_repeated_values(seed, n, n_parts, digits):
    rng = np.random.default_rng(seed)
    x, weights = np.sort(rng.lognormal(size=n).round(digits)), rng.integers(1, 4, n)
    rows = [Rows(0, {"x": x[at]}, weights[at] * 1.0, None) for at in np.array_split(np.arange(n), n_parts)]
    found = _quantiles(Batches.of(rows), Column("x"), np.array([0.25, 0.5, 0.9]))
    np.testing.assert_allclose(found, np.quantile(x.repeat(weights), [0, 0.25, 0.5, 0.9, 1]), rtol=1e-10)


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_held_out_rows_have_no_say_in_the_choice_of_C(folder, monkeypatch, cluster):
    model = ogive.fit(PLAIN, folder, method="ridge", cluster=cluster, **SMALL)
    seen, search_on = [], recipe.search_on

    def spy(net, whole, trains, tests):
        # At zero coefficients every row adds log 2 to the loss, which counts the rows really used.
        seen.extend(loss.evaluate(np.zeros(loss.shape)).loss / np.log(2) for loss in (whole, trains[0]))
        return search_on(net, whole, trains, tests)

    monkeypatch.setattr(recipe, "search_on", spy)
    judged = model.cross_validate(test_size=0.3)
    outer, inner = seen
    assert outer == pytest.approx(0.7 * model.n_obs, rel=0.15)
    assert inner == pytest.approx(0.8 * outer, rel=0.15)
    assert judged.log_loss == pytest.approx(-model.loglik / model.n_obs, rel=0.1)
