"""The sigmoid is S-shaped, but the boundary of a logistic regression is straight.

Run as `python examples/s_curve.py [FOLDER]`. It saves s-curve.png there.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ogive

x = np.linspace(-4, 4, 30)
data = pd.DataFrame(
    {
        "x": np.tile(x, 2),
        "height": np.concatenate((ogive.sigmoid(x) - 0.02, ogive.sigmoid(x) + 0.02)),
        "side": np.repeat([0, 1], 30),
    }
)

line = ogive.best_line(data[["x", "height"]], data["side"])
straight = ogive.fit("side ~ x + height", data)
curved = ogive.fit("side ~ bs(x, df=5) + height", data)

print(f"Best line: {line.accuracy * len(data):.0f} of {len(data)} (proven best: {line.exact})")
for name, model in (("Maximum likelihood", straight), ("With a spline of x", curved)):
    correct = (model.predict(data) == data["side"]).sum()
    print(f"{name}: {correct} of {len(data)} (separation: {model.separation.kind})")

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10.5, 4.8), layout="constrained", gridspec_kw={"wspace": 0.06}
)
ogive.plot.boundary(straight, ax=left).title.set_text("The boundary is straight: side ~ x + height")
ogive.plot.boundary(curved, best_line=False, ax=right).title.set_text(
    "A spline bends it: side ~ bs(x, df=5) + height"
)
figure.savefig(Path(*sys.argv[1:2], "s-curve.png"), dpi=110)
