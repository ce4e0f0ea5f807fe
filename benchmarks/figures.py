"""Each figure with its PNG, and the report, beside scikit-learn's displays: best seconds in a warm process.

python -m benchmarks.figures ROWS [REPEATS]
"""

import io
import sys
import tempfile
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn import calibration, inspection, metrics

import ogive
from benchmarks import pandas_script
from benchmarks.commands import table


def saved(draw):
    figure = Figure((4.8, 4.8), layout="constrained")
    draw(ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")


def calls(frame, folder):
    """By name, ogive's and the peer's. Both start from a fitted model and its predictions."""
    X, y, plot = frame.drop(columns="y"), frame["y"], ogive.plot
    model, peer = ogive.fit("y ~ .", frame), pandas_script.new_model().fit(X, y)
    judged, chances, is_event = model.evaluate(frame), peer.predict_proba(X), (y == "c1").to_numpy()
    plane = X[["x0", "x1"]]
    flat, flat_peer = ogive.fit("y ~ x0 + x1", frame), pandas_script.new_model().fit(plane, y)

    def effect(ax):
        grid = X.median().to_frame().T.iloc[[0] * 200].assign(x0=np.linspace(X.x0.min(), X.x0.max(), 200))
        ax.plot(grid.x0, peer.predict_proba(grid)[:, 1])

    def boundary(ax):
        inspection.DecisionBoundaryDisplay.from_estimator(flat_peer, plane, response_method="predict", ax=ax)
        ax.scatter(plane.x0, plane.x1, c=is_event, s=9)

    def quality(draw, display, predicted=chances[:, 1]):
        # A copy of the evaluation has none of the figures that an earlier call left in it.
        return lambda ax: draw(replace(judged), ax=ax), partial(display.from_predictions, is_event, predicted)

    figures = {
        "roc": quality(plot.roc, metrics.RocCurveDisplay),
        "precision_recall": quality(plot.precision_recall, metrics.PrecisionRecallDisplay),
        "calibration": quality(plot.calibration, calibration.CalibrationDisplay),
        "confusion": quality(plot.confusion, metrics.ConfusionMatrixDisplay, chances[:, 1] > 0.5),
        "effect": (partial(plot.effect, model, "x0"), effect),
        "forest": (partial(plot.forest, model), lambda ax: ax.barh(X.columns, np.exp(peer[-1].coef_[0]))),
        "boundary": (partial(plot.boundary, flat, best_line=False), boundary),
    }
    page = Path(folder, "report.html")
    report = (
        lambda: model.report(page, replace(judged)),
        partial(pandas_script.write_report, peer, X, y, chances, page),
    )
    return {name: [partial(saved, draw) for draw in pair] for name, pair in figures.items()} | {
        "report": report
    }


if __name__ == "__main__":
    n_rows, repeats = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3
    with tempfile.TemporaryDirectory() as folder:
        for warm_up in calls(table(200, 12, (), 2), folder)["report"]:
            warm_up()
        for name, pair in calls(table(n_rows, 12, (), 2), folder).items():
            own, peer = (min(timeit.repeat(call, number=1, repeat=repeats)) for call in pair)
            print(f"{name} | peer {peer:.3f} s | ogive {own:.3f} s | {peer / own:.1f}x", flush=True)
