"""What is predicted: its classes, its event, and each row's value as the likelihood needs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ogive.model.errors import ModelError, argument
from ogive.model.formula.expressions import Expression, evaluate
from ogive.model.formula.parsing import backticked
from ogive.model.variables import UNSEEN, Array, Coded, Values, as_coded, level_text
from ogive.tables import Kind
from ogive.tables.errors import listed, option, quoted
from ogive.tables.identifiers import is_mostly_unique

Label = bool | int | float | str

MOST_CLASSES = 1000
# More distinct numbers than this are a measurement, unless the user declares them levels.
_MOST_NUMBERED_CLASSES = 30


@dataclass(frozen=True)
class Outcome:
    """With two classes the event is the second. With more, the first is the baseline.

    Attributes:
        form: "classes", "counts" of events out of `trials`, or a "fraction" of events.
        others: The values that were merged into the first class, when one class is set against the rest.
        is_ordered: Whether the classes run from the lowest to the highest, under proportional odds.
        strata: The column of the sets within which rows are compared.
    """

    name: str
    expression: Expression
    variables: dict[str, Kind]
    form: Literal["classes", "counts", "fraction"]
    classes: tuple[Label, ...]
    trials: str | None = None
    others: tuple[str, ...] = ()
    is_ordered: bool = False
    strata: str | None = None

    @property
    def kind(self) -> Literal["binary", "multinomial", "ordinal", "conditional"]:
        if self.is_ordered:
            return "ordinal"
        return "conditional" if self.strata is not None else "binary" if self.is_binary else "multinomial"

    @property
    def is_plain(self) -> bool:
        """Whether each class has a score of its own. The other kinds have no intercept, and no penalty."""
        return not self.is_ordered and self.strata is None

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2 and not self.is_ordered

    @property
    def n_thresholds(self) -> int:
        return len(self.classes) - 1 if self.is_ordered else 0

    @property
    def threshold_names(self) -> list[str]:
        return [f"{low}|{high}" for low, high in pairwise(self.labels)] if self.is_ordered else []

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(level_text, self.classes))

    @property
    def levels(self) -> tuple[str, ...]:
        """The values that the column is known to take."""
        return (*self.others, self.labels[1]) if self.others else self.labels

    def require_plain(self, things: str, remedy: str) -> None:
        if not self.is_plain:
            model = "an ordinal" if self.is_ordered else "a conditional"
            raise ModelError(f"{things} are not available for {model} model. {remedy}")

    def require_no_sets(self, things: str) -> None:
        if self.strata is not None:
            remedy = "A row's probability depends on the rest of its set: use predictions or odds ratios."
            self.require_plain(things, remedy)

    def require_binary(self, things: str) -> None:
        if self.is_ordered:
            raise ModelError(
                f"{things} cannot go with an ordinal model. To set one class against the rest, use "
                f"{argument('event', self.classes[-1])} and no order."
            )
        if not self.is_binary:
            raise ModelError(
                f"{things} need two classes, and {quoted(self.name)} has {len(self.classes)}. "
                f"To set one class against the rest, use {argument('event', self.classes[-1])}."
            )

    def encode(self, values: Values) -> Array:
        """Each row's share of events, or with more than two classes its class number."""
        column = evaluate(self.expression, values)
        if self.form == "counts":
            return _shares(column, np.asarray(values[str(self.trials)]), self.name, str(self.trials))
        if self.form == "fraction":
            _require(column, (column >= 0) & (column <= 1), f"{quoted(self.name)} must lie between 0 and 1")
            return column
        if (
            self.is_binary
            and self.classes == (0, 1)
            and not isinstance(column, Coded)
            and _is_zero_or_one(column)
        ):
            return column
        coded = as_coded(column)
        # Truth is held as 0 and 1, unless it came as levels.
        numbered = {} if isinstance(column, Coded) else {"False": "0", "True": "1"}
        codes = coded.recoded(tuple(numbered.get(level, level) for level in self.levels))
        if (codes == UNSEEN).any():
            unknown = [coded.levels[code] for code in np.unique(coded.codes[codes == UNSEEN])]
            raise ModelError(
                f"{quoted(self.name)} has the value {listed(unknown)}, but the model knows only "
                f"{listed(self.levels)}. Correct those rows, or leave them out."
            )
        return (
            (codes == len(self.levels) - 1).astype(np.float64) if self.is_binary else codes.astype(np.int32)
        )


def learn_outcome(
    name: str,
    expression: Expression,
    variables: dict[str, Kind],
    column: Array | Coded,
    event: Any,
    trials: str | None,
    originals: dict[str, Any],
    order: Sequence[Any] | None = None,
) -> Outcome:
    """`originals` gives the user's own value for a level, where that is not its text."""
    if not isinstance(column, Coded):
        _require(column, np.isfinite(column), f"The outcome {quoted(name)} must be a finite number")
    if order is not None:
        ordered = _in_order(column, name, originals, order)
        return Outcome(name, expression, variables, "classes", ordered, is_ordered=True)
    if trials is not None or _is_fraction(column):
        if isinstance(column, Coded):
            raise ModelError(f"With trials, {quoted(name)} must count the events, but it holds text.")
        if event is not None:
            raise ModelError(f"{quoted(name)} measures the events themselves, so leave out `event`.")
        form: Any = "fraction" if _is_fraction(column) else "counts"
        return Outcome(name, expression, variables, form, (0, 1), trials)
    classes = _classes(column, name, originals)
    if len(classes) < 2:
        raise ModelError(
            f"{quoted(name)} is {quoted(level_text(classes[0]))} in every row that is used, so there is "
            "nothing to predict. The data must hold at least two outcomes."
        )
    if event is None:
        return Outcome(name, expression, variables, "classes", tuple(classes))
    chosen = classes.pop(_place_of(event, classes, name))
    if len(classes) == 1:
        return Outcome(name, expression, variables, "classes", (classes[0], chosen))
    label = level_text(chosen)
    others = tuple(map(level_text, classes))
    return Outcome(name, expression, variables, "classes", (f"not {label}", label), others=others)


def _is_zero_or_one(column: Array) -> bool:
    return bool(((column == 0) | (column == 1)).all())


def _is_fraction(column: Array | Coded) -> bool:
    if isinstance(column, Coded) or _is_zero_or_one(column):
        return False
    return bool(column.min() >= 0 and column.max() <= 1)


def _classes(column: Array | Coded, name: str, originals: dict[str, Any]) -> list[Label]:
    if isinstance(column, Coded):
        counts = np.bincount(column.codes, minlength=len(column.levels))
        found: list[Any] = [level for level, count in zip(column.levels, counts, strict=True) if count]
        if len(found) > MOST_CLASSES or (len(found) > 10 and is_mostly_unique(len(found), len(column))):
            raise ModelError(
                f"{quoted(name)} has {len(found):,} different values in {len(column):,} rows, so it "
                f"looks like an ID or free text. Choose an outcome with at most {MOST_CLASSES:,} classes."
            )
    else:
        numbers = np.unique([column.min(), column.max()] if _is_zero_or_one(column) else column)
        is_whole = (numbers == np.round(numbers)).all()
        is_spread = len(numbers) > 10 and is_mostly_unique(len(numbers), len(column))
        if len(numbers) > (_MOST_NUMBERED_CLASSES if is_whole else 2) or is_spread:
            raise ModelError(
                f"{quoted(name)} has {len(numbers):,} different numbers, from {numbers[0]:g} to "
                f"{numbers[-1]:g}, but logistic regression predicts classes. If it counts events, name the "
                f"column of totals with {argument('trials', 'COLUMN')}. If it is a measurement, choose a "
                f"cut-off, as in the formula 'I({backticked(name)} > {np.median(column):g}) ~ .'. "
                f"If the numbers name classes, use {option('categorical', [name])}."
            )
        found = [int(number) if is_whole else number for number in numbers.tolist()]
    return [originals.get(level_text(value), value) for value in found]


def _in_order(
    column: Array | Coded, name: str, originals: dict[str, Any], order: Sequence[Any]
) -> tuple[Label, ...]:
    if isinstance(column, Coded):
        found: list[Any] = [column.levels[code] for code in np.flatnonzero(np.bincount(column.codes))]
    else:
        numbers = np.unique(column)
        found = [int(number) for number in numbers] if not (numbers % 1).any() else numbers.tolist()
    if not 2 <= len(order) <= MOST_CLASSES or len(found) > MOST_CLASSES:
        raise ModelError(
            f"An order lists the outcome's levels, from 2 to {MOST_CLASSES:,} of them, lowest first. "
            f"This one has {len(order):,}, and {quoted(name)} has {len(found):,}."
        )
    classes = [originals.get(level_text(value), value) for value in found]
    places = [_place_of(level, classes, name, "ordered level") for level in order]
    if len(set(places)) < len(places):
        raise ModelError("The order names a level twice. List each once, lowest first.")
    if absent := [level_text(classes[at]) for at in sorted(set(range(len(classes))) - set(places))]:
        raise ModelError(f"{quoted(name)} also has {listed(absent)}. Add to the order, or filter the rows.")
    return tuple(classes[at] for at in places)


def _place_of(event: Any, classes: list[Label], name: str, role: str = "event") -> int:
    """The command line gives every event as text."""
    labels = [level_text(label) for label in classes]
    typed = level_text(event).strip()
    for matches in (
        [at for at, label in enumerate(classes) if label == event or labels[at] == typed],
        [at for at, label in enumerate(labels) if typed.casefold() in (label.casefold(), f"{label}.0")],
    ):
        if len(matches) == 1:
            return matches[0]
    raise ModelError(
        f"The {role} {quoted(typed)} is not a value of {quoted(name)}. Choose from {listed(labels)}."
    )


def _shares(events: Array, trials: Array, name: str, trials_name: str) -> Array:
    within = (events >= 0) & (events <= trials)
    _require(events, within, f"{quoted(name)} must lie between 0 and {quoted(trials_name)}")
    return events / trials


def _require(column: Array, holds: Array, rule: str) -> None:
    if not holds.all():
        raise ModelError(f"{rule}, but one row has {column[~holds][0]:g}. Correct it, or leave the row out.")
