"""The labels, the weights and the offset: everything that has one entry for each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.engine import Array, Binomial, Likelihood, Multinomial

MOST_CLASSES = 5000
# With more classes than this, and most of them seen once, the target is an identifier.
_TINY_EXAMPLE = 20


@dataclass
class Outcome:
    classes: Array  # sorted
    codes: Array  # each row's place in `classes`

    @property
    def n_outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def likelihood(self, weights: Array | None = None) -> Likelihood:
        if len(self.classes) == 2:
            return Binomial(self.codes, weights)
        return Multinomial(self.codes, len(self.classes), weights)

    def weighted(self, sample_weight: Array | None, class_weight: Any) -> Array | None:
        """Sample weight times class weight."""
        if sample_weight is None and class_weight is None:
            return None
        totals = np.bincount(self.codes, sample_weight, len(self.classes))
        factors = self._class_factors(class_weight, totals)
        if np.count_nonzero(totals * factors) < 2:
            raise ValueError(
                "The weights leave only one class or none, since all others have a total weight of zero. "
                "Give a positive weight to rows of at least 2 classes."
            )
        if class_weight is None:
            return sample_weight
        return factors[self.codes] if sample_weight is None else factors[self.codes] * sample_weight

    def _class_factors(self, class_weight: Any, totals: Array) -> Array:
        if class_weight is None:
            return np.ones(len(totals))
        if not isinstance(class_weight, Mapping):
            return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
        classes = self.classes.tolist()
        unknown = [label for label in class_weight if label not in classes]
        if unknown and not all(label in class_weight for label in classes):
            raise ValueError(
                f"class_weight names {unknown}, but the classes are {classes}. Use those as keys."
            )
        factors = np.array([class_weight.get(label, 1.0) for label in classes], dtype=np.float64)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError(f"class_weight must be finite and not negative, but it is {class_weight}.")
        return factors


def read_outcome(y: Any, n_rows: int) -> Outcome:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    classes, codes = read_labels(y)
    _require_length("y", len(codes), n_rows)
    check_classes(classes, n_rows)
    return Outcome(classes, codes)


def read_labels(y: Any) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    return _encode_series(y) if _holds_objects(y) else _encode(_labels(y))


def check_classes(classes: Array, n_rows: int) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. Logistic regression needs rows of at least "
            "2 classes."
        )
    if len(classes) > max(_TINY_EXAMPLE, n_rows / 2):
        raise ValueError(
            f"y has {len(classes)} different values in {n_rows} rows, so it looks like an ID or a "
            "measurement. Pass the column that holds each row's class."
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Merge the rare ones."
        )


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim > 1:
        raise ValueError(
            f"sample_weight must have one number for each row, but its shape is {weights.shape}."
        )
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    _require_length("sample_weight", len(weights), n_rows)
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[0]
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {row} has {weights[row]}. "
            "Use a weight of 0 to leave a row out."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give a positive weight to rows of at least 2 classes.")
    return weights


def read_offset(offset: Any, n_rows: int, n_outputs: int) -> Array | None:
    """An array shaped like the scores."""
    if offset is None:
        return None
    values = np.asarray(offset, dtype=np.float64)
    if n_outputs == 1 and values.ndim < 2:
        values = np.full((n_rows, 1), values) if values.ndim == 0 else values[:, None]
    if values.shape != (n_rows, n_outputs):
        wanted = (
            f"({n_rows},)" if n_outputs == 1 else f"({n_rows}, {n_outputs}), with a column for each class"
        )
        raise ValueError(f"offset has the shape {np.shape(offset)}, but it must be {wanted}.")
    if not np.isfinite(values).all():
        raise ValueError("offset contains NaN or infinity. Drop those rows, or give them a finite offset.")
    return values


def _require_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows and {name} has "
            f"{length}."
        )


def _labels(y: Any) -> Array:
    labels = np.asarray(y)
    if labels.ndim == 1 and labels.dtype.kind != "c":
        return labels
    from sklearn.utils.validation import column_or_1d

    return column_or_1d(y, warn=True)


def _holds_objects(y: Any) -> bool:
    return hasattr(y, "factorize") and getattr(y, "ndim", 0) == 1 and y.dtype.kind == "O"


def _encode_series(y: Any) -> tuple[Array, Array]:
    """pandas finds the distinct strings far faster than they can be copied out."""
    codes, distinct = y.factorize()
    if len(codes) and codes.min() < 0:
        raise _missing_label()
    classes, places = _encode(np.asarray(distinct))
    return classes, places[codes]


def _encode(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind == "O":
        return _encode_objects(labels)
    if labels.dtype.kind not in "biuf" or not len(labels):
        classes = np.unique(labels)
        return classes, np.searchsorted(classes, labels)
    low, high = labels.min(), labels.max()
    is_high = labels == high
    are_neighbours = labels.dtype.kind != "f" and int(low) + 1 == int(high)
    if are_neighbours or (low < high and np.count_nonzero(is_high | (labels == low)) == len(labels)):
        classes, codes = np.array([low, high]), is_high.view(np.int8)
    elif labels.dtype.kind == "i" and 0 <= low <= high < MOST_CLASSES:
        is_present = np.bincount(labels) > 0
        classes, codes = (
            np.flatnonzero(is_present).astype(labels.dtype),
            (is_present.cumsum(dtype=np.int32) - 1).take(labels),
        )
    else:
        classes = np.unique(labels)
        codes = np.searchsorted(classes, labels).astype(np.int32)
    if labels.dtype.kind == "f":
        _require_whole(classes)
    return classes, codes


def _encode_objects(labels: Array) -> tuple[Array, Array]:
    distinct = set(labels)
    if not all(isinstance(label, str) for label in distinct):
        if any(
            label is None or str(label) in ("nan", "<NA>") for label in distinct if not isinstance(label, str)
        ):
            raise _missing_label()
        plain = np.array(labels.tolist())
        if plain.dtype.kind not in "biuf":
            raise ValueError("Unknown label type: y mixes text with other values. Make every label a string.")
        return _encode(plain)
    place = {label: index for index, label in enumerate(sorted(distinct))}
    return np.array(list(place), dtype=object), np.fromiter(map(place.get, labels), np.int32, len(labels))


def _require_whole(classes: Array) -> None:
    if np.isnan(classes).any():
        raise _missing_label()
    if np.isinf(classes).any():
        raise ValueError("Input y contains infinity. Drop those rows, or give them a class.")
    if (classes != np.round(classes)).any():
        raise ValueError(
            "Unknown label type: continuous. y holds fractions, but logistic regression predicts classes. "
            "Cut y into classes, or use a regression model; for proportions, use ogive.fit."
        )


def _missing_label() -> ValueError:
    return ValueError("Input y contains NaN: some rows have no label. Drop those rows first.")
