"""The report in headless Chromium."""

import base64
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from model_data import people
from scipy.special import logit

import ogive
from ogive.model.formula.expressions import FUNCTIONS
from ogive.report import page as page_module
from ogive.report import panel, pictures

FILL = """row => {
  for (const label of document.querySelectorAll("label")) {
    const box = label.control, value = row[label.textContent];
    if (box.options) box.selectedIndex = [...box.options].findIndex(option => option.text === value);
    else box.value = value;
    box.dispatchEvent(new Event("input", {bubbles: true}));
  }
}"""


@pytest.fixture
def panel_only(monkeypatch):
    monkeypatch.setattr(pictures, "_drawn", lambda draw, size: "data:,")
    monkeypatch.setattr(page_module, "_RESAMPLES", 2)


def results(page):
    """Log-odds, odds and probability for each outcome."""
    values = page.eval_on_selector_all("#results data", "cells => cells.map(cell => cell.value)")
    return np.array(values, dtype=float).reshape(-1, 3)


def assert_agrees(page, model, row):
    chances = model.predict_proba(row).to_numpy()[0, len(model.classes) == 2 :]
    expected = np.column_stack((logit(chances), chances / (1 - chances), chances))
    np.testing.assert_allclose(results(page), expected, rtol=1e-9, atol=1e-12)


def with_extras(data):
    days = pd.to_timedelta(np.random.default_rng(len(data)).integers(1, 900, len(data)), "D")
    return data.assign(day=pd.Timestamp("2020-01-01") + days, shift=data["dose"] / 10)


@pytest.mark.usefixtures("panel_only")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ age * site + sex:log(dose) + smoker + C(grade, reference=2) + day", {"offset": "shift"}),
        ("y ~ bs(age, df=5) * sex + ns(dose, df=3) + C(site, contr.sum) + C(smoker)", {}),
        ("y ~ cr(age, df=4) + poly(dose, 2):smoker + site:sex - 1", {"method": "firth"}),
        ("y ~ cc(age, df=4) + scale(dose) + I((site == 'east') & (age > 50)) + C(dose // 4 > 0)", {}),
        ("kind ~ bs(age, df=4) + dose * sex", {"order": ["c", "a", "b"], "offset": "shift"}),
        ("y ~ age + site", {"order": [1, 0]}),
        ("kind ~ bs(age, df=4) + sqrt(dose) * sex + site", {}),
        ("y ~ bs(age, df=4) + log(dose) * site + sex + grade", {"method": "lasso"}),
        ("kind ~ ns(age, df=3) + dose * sex", {"method": "ridge", "bounds": {"dose": (0, None)}}),
    ],
)
def test_panel_agrees_with_predict_proba(opened, formula, options):
    model = ogive.fit(formula, with_extras(people()), **options)
    page, rows = opened(model), with_extras(people(8, seed=1))
    rows.loc[:1, "age"] = 5.0, 110.0
    for at in rows.index:
        page.evaluate(FILL, rows.astype(str).loc[at].to_dict())
        assert_agrees(page, model, rows.loc[[at]])


@pytest.mark.usefixtures("panel_only")
def test_panel_has_every_function(opened):
    page = opened(ogive.fit("y ~ 1", people()))
    for name, function in FUNCTIONS.items():
        for numbers in ([2.5, -0.75, 4.0], [0.0, 2.0, 1.0], [-3.0, 2.0, 1.0], [2.0, 2.0, 0.0]):
            given = numbers[: function.arity]
            with np.errstate(all="ignore"):
                expected = float(function.apply(*given))
            found = page.evaluate("([name, on]) => FUNCTIONS[name](...on)", [name, given])
            np.testing.assert_allclose(found, expected, rtol=1e-14, err_msg=name)


@pytest.mark.usefixtures("panel_only")
def test_python_in_a_formula_is_tabulated(opened):
    def odd(age, site):
        return np.tanh(age / 50) * site.str.len()

    model = ogive.fit("y ~ odd(age, site) + C(site.str.startswith('n')) + dose", people())
    page = opened(model)
    for index in (0, 7, 30):
        age = page.get_by_label("age", exact=True)
        age.select_option(index=index)
        page.get_by_label("site").select_option(label="north" if index else "east")
        page.get_by_label("dose", exact=True).fill("2")
        row = {"age": float(age.locator("option:checked").inner_text()), "dose": 2.0}
        assert_agrees(page, model, row | {"site": "north" if index else "east"})


@pytest.mark.usefixtures("panel_only")
def test_weak_inputs_stay_typical(opened, monkeypatch):
    monkeypatch.setattr(panel, "_MOST_INPUTS", 1)
    data = people()
    model = ogive.fit("y ~ age + grade + site", data)
    page = opened(model)
    page.get_by_label("age", exact=True).fill("33")
    assert_agrees(page, model, {"age": 33, "grade": data["grade"].median(), "site": data["site"].mode()[0]})


@pytest.mark.usefixtures("panel_only")
def test_slider_reset_and_remarks(opened):
    page = opened(ogive.fit("y ~ age + log(dose)", people()))
    first, dose = results(page), page.get_by_label("dose", exact=True)
    page.get_by_label("age, slider").press("End")
    assert results(page)[0, 2] > first[0, 2]
    dose.fill("500")
    assert "Beyond the range" in page.inner_text("#remark")
    for undefined in ("-1", ""):
        dose.fill(undefined)
        assert "no prediction" in page.inner_text("#remark") and np.isnan(results(page)).all()
    page.get_by_role("button", name="Reset").click()
    page.locator("#remark:empty").wait_for(state="attached")
    np.testing.assert_array_equal(results(page), first)


def test_names_stay_text_and_fit_a_phone(opened):
    script, image, dollars = "</script><script>alert(1)", "<img src=x onerror=alert(2)>", "$x$ and $\\no$"
    data = people().rename(columns={"age": script, "site": "{{ 7 * 7 }}", "dose": "年齢" + "w" * 90})
    data["{{ 7 * 7 }}"] = data["{{ 7 * 7 }}"].map({"east": image, "north": dollars, "west": "__proto__"})
    data["<b>y</b>"] = data.pop("y").map({0: "<!--", 1: "_$y$\x00"})
    page = opened(ogive.fit("`<b>y</b>` ~ .", data.drop(columns=["kind", "grade", "smoker"])))
    assert (page.locator("script").count(), page.locator("b, img:not([src^='data:'])").count()) == (2, 0)
    assert {script, "{{ 7 * 7 }}"} <= set(page.locator("label").all_inner_texts())
    assert {image, dollars} <= set(page.locator("option").all_text_contents())
    assert "<b>y</b>" in page.title() and np.isfinite(results(page)).all()
    sources = page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth && img.src)")
    drawings = [ElementTree.fromstring(base64.b64decode(source.partition(",")[2])) for source in sources]
    assert {script, dollars, "_$y$\\x00"} <= {node.text for each in drawings for node in each.iter()}
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.pdf().startswith(b"%PDF")
