"""From probability to odds to log-odds, and back through the sigmoid.

Run as `python examples/odds.py [FOLDER]`. It saves odds.png and sigmoid.png there.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import ogive

print("probability    odds  log-odds")
for p in (0.1, 0.25, 0.5, 0.75, 0.9):
    print(f"{p:11.2f} {ogive.odds(p):7.2f} {ogive.logit(p):9.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
ogive.plot.odds(ax=left)
ogive.plot.log_odds(ax=right)
figure.savefig(Path(*sys.argv[1:2], "odds.png"), dpi=90)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ogive.plot.sigmoid(intercept=[-2, 0, 2], slope=1, ax=left)
ogive.plot.sigmoid(intercept=0, slope=[0.5, 1, 3, -1], ax=right)
figure.savefig(Path(*sys.argv[1:2], "sigmoid.png"), dpi=90)
