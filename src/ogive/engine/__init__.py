"""Arrays in, coefficients out. Nothing here knows a column name, a file or scikit-learn."""

from ogive.engine.compilation import Array
from ogive.engine.designs import Codes, Dense, Design, SparseRows, Stacked
from ogive.engine.elastic_net import ElasticNet, column_spread
from ogive.engine.fitting import Fit, NonFiniteColumnError, fit, fit_path
from ogive.engine.likelihoods import Binomial, Likelihood, Multinomial
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.newton import Progress, Settings
from ogive.engine.threads import own_threads

__all__ = [
    "Array",
    "Binomial",
    "Codes",
    "Dense",
    "Design",
    "ElasticNet",
    "Fit",
    "Likelihood",
    "Loss",
    "Multinomial",
    "NonFiniteColumnError",
    "Penalty",
    "Point",
    "Progress",
    "Settings",
    "SparseRows",
    "Stacked",
    "column_spread",
    "fit",
    "fit_path",
    "own_threads",
]
