"""Separation by single coefficients: a word that one class never uses, or a level without events.

Setting aside the rows that such a coefficient wins often frees further ones. On text this settles nearly
everything in a few passes, and exactly, since it looks at signs alone.
"""

import numpy as np
import scipy.sparse

from ogive.engine import Array
from ogive.separability.inequalities import Inequalities, row_any

# Each round must outweigh the ones after it, so a long chain would need enormous coefficients.
_MOST_ROUNDS = 12
_FEW_ROWS = 500


class Peeling:
    """`rest` marks the inequalities that are left, and `columns` lists the columns of X that they involve."""

    def __init__(self, system: Inequalities) -> None:
        self._system = system
        self._values = scipy.sparse.csr_array(system.design.to_sparse())
        self._above, self._below = (
            (self._values > 0).astype(np.float32),
            (self._values < 0).astype(np.float32),
        )
        self._reach = np.where(system.design.reach > 0, system.design.reach, 1.0)[1:, None]
        self._rounds: list[tuple[Array, Array]] = []
        self.rest = system.live.copy()
        while len(self._rounds) < _MOST_ROUNDS and (moves := self._free_moves()).any():
            won = self.rest & (system.leads(self._values @ (moves / self._reach)) > 0)
            self._rounds.append((moves, won))
            self.rest &= ~won
        self.columns = np.flatnonzero(row_any(self.rest) @ (self._above + self._below))

    def completed(self, coef: Array) -> Array:
        """`coef` with the peeled coefficients moved far enough for a margin of 1."""
        system, coef = self._system, coef.copy()
        is_set = self._above + self._below
        for moves, won in reversed(self._rounds):
            unit = moves / self._reach
            shortfall = np.maximum(1 - system.leads(system.design.scores(coef)), 0.0)
            needed = np.where(won, shortfall / system.leads(self._values @ unit), 0.0)
            # Each coefficient moves as far as the neediest inequality that it bears on.
            for output, need in enumerate(system.largest_onto_scores(needed).T):
                rows = np.flatnonzero(need)
                if len(rows):
                    bearing = is_set[rows] * need[rows, None]
                    coef[1:, output] += unit[:, output] * bearing.max(axis=0).toarray().ravel()
        return coef

    def _free_moves(self) -> Array:
        """+1 or -1 for each coefficient that can move that way, winning some inequalities and losing none."""
        is_up_good, is_down_good = self._gains()
        return is_up_good.astype(np.int8) - is_down_good

    def _gains(self) -> tuple[Array, Array]:
        """Whether raising each coefficient wins some inequality, and whether lowering it does."""
        live = self.rest.astype(np.float32)
        wins = self._system.onto_scores(live, loser=0.0)
        loses = self._system.onto_scores(live, loser=1.0) - wins
        is_up_good = (self._above.T @ wins + self._below.T @ loses) > 0
        is_down_good = (self._above.T @ loses + self._below.T @ wins) > 0
        return is_up_good, is_down_good


def has_nothing_to_peel(system: Inequalities) -> bool:
    """Whether a few rows already pull every coefficient both ways, which spares a copy of them all."""
    n_rows = system.design.n_rows
    few = Peeling(system.on_rows(np.arange(0, n_rows, max(1, n_rows // _FEW_ROWS))))
    return bool(np.all(few._gains()))
