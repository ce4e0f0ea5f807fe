"""The conditions for an optimum, in plain NumPy on dense matrices, sharing no code with ogive.

Each check finds how much the objective would fall if one coefficient alone moved to its best value, as a
share of the objective. That needs no reference fit, does not depend on units, and is what `tol` bounds.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, softmax

# The default `tol` is 1e-4, and its square bounds the gap.
MOST_GAIN = 1e-8


@dataclass(frozen=True)
class Net:
    """An entry for each column of X, in units of the summed loss."""

    l1: np.ndarray | float = 0.0
    l2: np.ndarray | float = 0.0
    lower: np.ndarray | float = -np.inf
    upper: np.ndarray | float = np.inf

    def value(self, slopes):
        return self.l1 * np.abs(slopes) + self.l2 * slopes**2 / 2

    def gains(self, slopes, gradient, curvature):
        """Those of the quadratic model, in which a soft threshold and a clip give the best value."""
        assert ((slopes >= self.lower) & (slopes <= self.upper)).all(), "a bound is broken"
        gradient, curvature = gradient + self.l2 * slopes, curvature + self.l2 + 1e-300
        steps = [
            np.clip(-(gradient + self.l1) / curvature, -slopes, None),
            np.clip(-(gradient - self.l1) / curvature, None, -slopes),
        ]
        steps = np.clip(steps, self.lower - slopes, self.upper - slopes)
        change = self.l1 * (np.abs(slopes + steps) - np.abs(slopes))
        return -(steps * (gradient + curvature * steps / 2) + change).min(axis=0)

    def own_slopes(self, against_first):
        """Each class's own slopes: the shift of each column that costs least, for it changes no chance."""
        table = np.vstack((np.zeros(against_first.shape[1]), against_first))
        count = len(table)
        pull = self.l1 / np.where(self.l2 > 0, self.l2, np.inf) / count
        shifts = np.vstack((table, [table.mean(axis=0) + pull * k for k in range(-count, count + 1)]))
        best = self.value(table - shifts[:, None, :]).sum(axis=1).argmin(axis=0)
        return table - shifts[best, np.arange(table.shape[1])]


def spreads(X, weights):
    spread = np.sqrt(np.average((X - np.average(X, 0, weights)) ** 2, 0, weights))
    return np.where(np.ptp(X[weights > 0], axis=0) > 0, spread, 1.0)


def all_scores(X, slopes, intercepts, offset):
    """A column for each class. One row of slopes is that of the second class against the first."""
    scores = X @ slopes.T + intercepts + offset
    return np.column_stack((np.zeros(len(X)), scores)) if scores.shape[1] == 1 else scores


def softmax_gain(X, counts, slopes, scores, net, has_intercept=True, is_firth=False):
    totals, chances = counts.sum(axis=1, keepdims=True), softmax(scores, axis=1)
    others = chances @ (1 - np.eye(counts.shape[1]))  # 1 - chances, without its cancellation
    pulls = (totals - counts) * chances - counts * others
    if is_firth:
        pulls -= _jeffreys_pulls(X, totals, chances, has_intercept)
    objective = -np.sum(counts * log_softmax(scores, axis=1)) + net.value(slopes).sum()
    gains, curvatures = [0.0], totals * chances * others
    for row, pull, curvature in zip(slopes[::-1], pulls.T[::-1], curvatures.T[::-1], strict=False):
        centred = X
        if has_intercept:  # it moves along with the slope
            centred = X - curvature @ X / (curvature.sum() + 1e-300)
            gains.append(pull.sum() ** 2 / (2 * curvature.sum() + 1e-300))
        gains.append(net.gains(row, pull @ centred, curvature @ centred**2).max())
    return _share(max(gains), objective, totals.sum())


def _jeffreys_pulls(X, totals, chances, has_intercept):
    """The derivative of half the log-determinant of the information, by each row's scores."""
    Z = np.column_stack((np.ones(len(X)), X - X.mean(axis=0))) if has_intercept else X
    Z = np.linalg.qr(Z)[0]
    p, size = chances[:, 1:], Z.shape[1]
    W = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :])
    classes = range(p.shape[1])
    inverse = np.linalg.inv(
        np.block([[Z.T * (totals[:, 0] * W[:, a, b]) @ Z for b in classes] for a in classes])
    )
    blocks = inverse.reshape(p.shape[1], size, p.shape[1], size)
    Q = np.einsum("ij,ajbk,ik->iab", Z, blocks, Z, optimize=True)
    pulls = totals * (np.einsum("iaa,iak->ik", Q, W) / 2 - np.einsum("ika,iab,ib->ik", W, Q, p))
    return np.column_stack((-pulls.sum(axis=1), pulls))


def ordinal_chances(scores, thresholds):
    cuts = np.concatenate(([-np.inf], thresholds, [np.inf]))
    below, above = cuts[:-1] - scores[:, None], cuts[1:] - scores[:, None]
    return expit(above) * expit(-below) * -np.expm1(cuts[:-1] - cuts[1:])


def ordinal_gain(X, y, weights, scores, thresholds):
    X, y, scores, weights = (each[weights > 0] for each in (X, y, scores, weights))
    cuts = np.concatenate(([-np.inf], thresholds, [np.inf]))
    below, above = cuts[y] - scores, cuts[y + 1] - scores
    narrowness = 1 / np.expm1(np.minimum(cuts[y + 1] - cuts[y], 700))
    by_above, by_below = expit(-above) + narrowness, -expit(below) - narrowness
    bends = [weights * expit(side) * expit(-side) for side in (below, above)]
    X = X - X.mean(axis=0)
    gradient, curvature = [weights * (by_above + by_below) @ X], [sum(bends) @ X**2]
    for cut in range(len(thresholds)):
        gradient.append([weights @ (by_above * (y == cut) + by_below * (y == cut + 1))])
        extra = weights * narrowness * (1 + narrowness)
        curvature.append([(bends[1] + extra) @ (y == cut) + (bends[0] + extra) @ (y == cut + 1)])
    gain = (np.concatenate(gradient) ** 2 / (2 * np.concatenate(curvature) + 1e-300)).max()
    own = ordinal_chances(scores, thresholds)[np.arange(len(y)), y]
    return _share(gain, -weights @ np.log(own), weights.sum())


def conditional_gain(X, y, scores, size):
    """The sets are runs of `size` rows. Every way to place a set's events is listed."""
    X, y, scores = X.reshape(-1, size, X.shape[1]), y.reshape(-1, size), scores.reshape(-1, size)
    X = X - X[:, :1]
    gradient, curvature, objective = 0.0, 1e-300, 0.0
    for count in range(1, size):
        sets = y.sum(axis=1) == count
        ways = np.array([np.isin(range(size), way) for way in combinations(range(size), count)])
        swaps = ways - y[sets, None, :]
        leads, moves = np.einsum("swr,sr->sw", swaps, scores[sets]), swaps @ X[sets]
        shares = softmax(leads, axis=1)[:, :, None]
        means = (shares * moves).sum(axis=1, keepdims=True)
        gradient = gradient + means.sum(axis=(0, 1))
        curvature = curvature + (shares * (moves - means) ** 2).sum(axis=(0, 1))
        objective += logsumexp(leads, axis=1).sum()
    return _share((gradient**2 / (2 * curvature)).max(), objective, y.size)


def _share(gain, objective, total):
    """On completely separated data the objective itself vanishes."""
    return gain / (objective + 1e-6 * total)
