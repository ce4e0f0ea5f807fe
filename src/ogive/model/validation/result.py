"""What `Model.validate` returns."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import pandas as pd

from ogive.model.display.document import Document
from ogive.model.errors import ModelError
from ogive.model.options import check_seed
from ogive.model.record import Record
from ogive.model.training import Training
from ogive.model.validation.calibration import Calibration, calibrate
from ogive.model.validation.linearity import check_linearity
from ogive.model.validation.optimism import Optimism, estimate_optimism
from ogive.model.validation.words import calibration_parts, linearity_parts, optimism_parts

_MOST_RESAMPLES = 1_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """Three checks of a model. Calibration and linearity are computed when they are first read or printed.

    Attributes:
        optimism: The bootstrap's `table` of the AUC and Brier score as `apparent`, `optimism` and
            `corrected`, and its counts `n_resamples`, `n_separated` and `n_skipped`.
    """

    optimism: Optimism
    _record: Record
    _training: Training
    _seed: int

    @cached_property
    def calibration(self) -> Calibration:
        """The `intercept`, `slope` and `curve` of cross-validated predictions against the outcomes."""
        return calibrate(self._training.cross_validate(self._record, None, None, self._seed))

    @cached_property
    def linearity(self) -> pd.DataFrame:
        """A test of each numeric term: `term, df, statistic, p_value, p_adjusted, suggestion`."""
        return check_linearity(self._record, self._training.fitted)

    @property
    def auc(self) -> float:
        """The AUC, corrected for optimism."""
        return self.optimism.table["corrected"]["auc"].item()

    @property
    def brier(self) -> float:
        """The Brier score, corrected for optimism."""
        return self.optimism.table["corrected"]["brier"].item()

    def summary(self) -> Document:
        """All three checks, as text that also renders in a notebook."""
        parts = optimism_parts(self.optimism) + calibration_parts(self.calibration)
        return Document(parts + linearity_parts(self.linearity))

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html()


def validate(record: Record, training: Training, resamples: int, seed: int) -> Validation:
    if not (isinstance(resamples, Integral) and 1 <= resamples <= _MOST_RESAMPLES):
        raise ModelError(f"resamples must be a whole number from 1 to {_MOST_RESAMPLES:,}, such as 200.")
    check_seed(seed)
    return Validation(estimate_optimism(training, resamples, seed), record, training, seed)
