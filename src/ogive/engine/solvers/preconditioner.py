import numpy as np


class Preconditioner:
    def __init__(self, loss):
        self.loss = loss

    def update(self, point, curvature, penalty):
        d = self.loss.design
        w = curvature.diagonal
        sums = d.transposed(w)
        self.means = sums / np.maximum(sums[0], 1e-300)
        self.means[0] = 0
        diag = np.maximum(d.squares(w) - self.means * sums, 0) + penalty.l2
        self.inverse = np.where(diag > 0, 1 / diag, 0)
        self.l2 = penalty.l2

    def apply(self, r):
        z = (r - self.means * r[0]) * self.inverse
        z[0] -= (self.means * z).sum(0)
        return z - z.mean(1, keepdims=True) if r.shape[1] > 1 else z

    def ridge_bound(self, r):
        r = r - self.means * r[0]
        return 0.5 * ((r[1:] ** 2 / self.l2[1:]).sum() + (r[0] ** 2 * self.inverse[0]).sum())
