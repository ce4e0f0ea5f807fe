import shutil

import matplotlib
import pytest

matplotlib.use("Agg")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def close_figures():
    from matplotlib import pyplot

    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's report. No page may ask for anything, log an error or raise a dialog."""
    page, trouble = browser.new_page(), []
    path = tmp_path / "report.html"

    def note_request(request):
        if request.url != path.as_uri() and not request.url.startswith("data:"):
            trouble.append(request.url)

    page.on("request", note_request)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))

    def open_report(model):
        model.report(path)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []
