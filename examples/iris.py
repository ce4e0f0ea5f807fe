"""Three species of iris: a model, its figures and its report.

Run as `python examples/iris.py [FOLDER]`. It saves iris.png, gallery.png and iris.html there.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import ogive

folder = Path(*sys.argv[1:2])
iris = pd.read_csv(Path(__file__).with_name("iris.csv"))

model = ogive.fit("species ~ petal_length + petal_width", iris)
evaluation = model.evaluate()
print(evaluation)
model.report(folder / "iris.html", evaluation)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), width_ratios=(5, 4), layout="constrained")
ogive.plot.boundary(model, ax=left)
ogive.plot.confusion(evaluation, ax=right)
figure.savefig(folder / "iris.png", dpi=90)

# The two species that overlap, which makes for more telling curves.
pair = iris[iris["species"] != "setosa"]
rough = ogive.fit("species ~ sepal_length + sepal_width + petal_width", pair)
figure = plt.figure(figsize=(15, 9.5), layout="constrained")
axes = [part.subplots() for part in figure.subfigures(2, 3, wspace=0.05, hspace=0.05).flat]
ogive.plot.forest(rough, per={"sepal_length": 0.1, "sepal_width": 0.1, "petal_width": 0.1}, ax=axes[0])
ogive.plot.effect(rough, "petal_width", ax=axes[1])
ogive.plot.path(ogive.fit("species ~ .", pair, method="lasso"), ax=axes[2])
ogive.plot.roc(rough, ax=axes[3])
ogive.plot.precision_recall(rough, ax=axes[4])
ogive.plot.calibration(rough, ax=axes[5])
figure.savefig(folder / "gallery.png", dpi=75)
