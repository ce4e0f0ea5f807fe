"""The warning of the scikit-learn estimators, apart so that the rest imports no scikit-learn."""

from sklearn.exceptions import ConvergenceWarning


class SeparationWarning(ConvergenceWarning):
    """The classes are separated, so no finite maximum-likelihood fit exists."""
