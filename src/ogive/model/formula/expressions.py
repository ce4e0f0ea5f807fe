"""Arithmetic on columns, as a tree that can be saved, differentiated and turned into SQL."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.model.errors import ModelError
from ogive.model.variables import Array, Coded, Values, as_coded, is_missing, level_text, take
from ogive.tables.errors import quoted


@dataclass(frozen=True)
class Column:
    column: str


@dataclass(frozen=True)
class Constant:
    value: float | str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Column | Constant | Call", ...]


@dataclass(frozen=True)
class Python:
    """Any other code that the user wrote in a formula. It is never saved.

    `columns` pairs each name in the code with the column that it stands for. Those in `dates` reach
    the code as dates, not as days.
    """

    code: str
    columns: tuple[tuple[str, str], ...]
    scope: Mapping[str, Any] = field(compare=False, repr=False)
    dates: tuple[str, ...] = ()


Portable = Column | Constant | Call
Expression = Column | Constant | Call | Python


class Function(NamedTuple):
    arity: int
    apply: Callable[..., Any]
    partials: Callable[..., tuple[Any, ...]] | None = None  # None for a step function


FUNCTIONS = {
    "add": Function(2, np.add, lambda a, b: (1, 1)),
    "subtract": Function(2, np.subtract, lambda a, b: (1, -1)),
    "multiply": Function(2, np.multiply, lambda a, b: (b, a)),
    "divide": Function(2, np.divide, lambda a, b: (1 / b, -a / b**2)),
    "power": Function(2, np.power, lambda a, b: (b * np.power(a, b - 1), np.power(a, b) * np.log(a))),
    "mod": Function(2, np.mod, lambda a, b: (1, -np.floor(a / b))),
    "minimum": Function(2, np.minimum, lambda a, b: (a <= b, a > b)),
    "maximum": Function(2, np.maximum, lambda a, b: (a >= b, a < b)),
    "where": Function(3, np.where, lambda test, a, b: (0, test != 0, test == 0)),
    "abs": Function(1, np.abs, lambda a: (np.sign(a),)),
    "sqrt": Function(1, np.sqrt, lambda a: (0.5 / np.sqrt(a),)),
    "exp": Function(1, np.exp, lambda a: (np.exp(a),)),
    "log": Function(1, np.log, lambda a: (1 / a,)),
    "log1p": Function(1, np.log1p, lambda a: (1 / (1 + a),)),
    "log2": Function(1, np.log2, lambda a: (1 / (a * np.log(2)),)),
    "log10": Function(1, np.log10, lambda a: (1 / (a * np.log(10)),)),
    "sin": Function(1, np.sin, lambda a: (np.cos(a),)),
    "cos": Function(1, np.cos, lambda a: (-np.sin(a),)),
    "floor": Function(1, np.floor),
    "ceil": Function(1, np.ceil),
    "less": Function(2, np.less),
    "less_equal": Function(2, np.less_equal),
    "greater": Function(2, np.greater),
    "greater_equal": Function(2, np.greater_equal),
    "equal": Function(2, np.equal),
    "not_equal": Function(2, np.not_equal),
    "logical_and": Function(2, np.logical_and),
    "logical_or": Function(2, np.logical_or),
    "logical_not": Function(1, np.logical_not),
}
TESTS = {name for name in FUNCTIONS if name.startswith(("less", "greater", "logical")) or "equal" in name}

_HABITS_FROM_R = {
    "^": "Write a power as x ** 2.",
    "factor(": "Write C(x) for a category.",
    "relevel(": "Write C(x, reference='level').",
    "offset(": "Name an offset's column with --offset (in Python, offset='column').",
    "cbind(": "For counts, name the column of totals with --trials (in Python, trials='column').",
}


def walk(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from walk(argument)


def columns_of(expression: Expression) -> list[str]:
    if isinstance(expression, Column):
        return [expression.column]
    names = []
    for node in walk(expression):
        if isinstance(node, Column):
            names.append(node.column)
        elif isinstance(node, Python):
            names += [column for _, column in node.columns]
    return list(dict.fromkeys(names))


def is_truth(expression: Expression, kinds: Mapping[str, str]) -> bool:
    """Whether its 0 and 1 stand for false and true."""
    if isinstance(expression, Column):
        return kinds[expression.column] == "boolean"
    return isinstance(expression, Call) and expression.function in TESTS


def evaluate(expression: Expression, values: Values) -> Any:
    """Floats, or `Coded` levels. Outside a function's domain the result is NaN or infinite."""
    if isinstance(expression, Column):
        return values[expression.column]
    if isinstance(expression, Constant):
        return expression.value if isinstance(expression.value, str) else np.float64(expression.value)
    if isinstance(expression, Python):
        return _run(expression, values)
    arguments = [evaluate(argument, values) for argument in expression.arguments]
    if any(isinstance(argument, Coded | str) for argument in arguments):
        return _compare_levels(expression, *arguments)
    with np.errstate(all="ignore"):
        result = np.asarray(FUNCTIONS[expression.function].apply(*arguments), dtype=np.float64)
    if expression.function in TESTS or expression.function == "where":
        # A test of an undefined value is itself undefined, as in SQL.
        for argument in arguments[:1] if expression.function == "where" else arguments:
            result = np.where(np.isfinite(argument), result, np.nan)
    return result


def derivative(expression: Expression, values: Values, column: str) -> Any:
    """The rate of change with one column."""
    if column not in columns_of(expression):
        return 0.0
    if isinstance(expression, Python):
        return _difference_quotient(expression, values, column)
    if not isinstance(expression, Call):
        return 1.0
    rule = FUNCTIONS[expression.function].partials
    if rule is None:
        return 0.0
    total: Any = 0.0
    with np.errstate(all="ignore"):
        partials = rule(*(evaluate(argument, values) for argument in expression.arguments))
        for partial, argument in zip(partials, expression.arguments, strict=True):
            if column in columns_of(argument):
                total = total + np.where(partial == 0, 0.0, partial * derivative(argument, values, column))
    return total


def with_learned_constants(expression: Expression, statistic: Callable[..., float]) -> Expression:
    """Replace each summary of the data, such as a mean, by `statistic(name, *arguments)`."""
    if not isinstance(expression, Call):
        return expression
    arguments: Any = tuple(with_learned_constants(argument, statistic) for argument in expression.arguments)
    if expression.function in FUNCTIONS:
        return replace(expression, arguments=arguments)
    return Constant(float(statistic(expression.function, *arguments)))


def require_row_wise(expression: Python, values: Values, name: str) -> None:
    """Code that looks at other rows would mean something else on every new file."""
    whole = evaluate(expression, values)
    for rows in (slice(0, (len(whole) + 1) // 2), slice(None, None, -3)):
        part, expected = evaluate(expression, take(values, rows)), whole[rows]
        if isinstance(whole, Coded):
            agree = np.array_equal(as_coded(part).recoded(whole.levels), expected.codes)
        else:
            agree = np.allclose(part, expected, rtol=1e-9, atol=0, equal_nan=True)
        if not agree:
            raise ModelError(
                f"The value of {quoted(name)} in one row depends on the other rows, so it could not be "
                "repeated on new data. Add it to the data as a column, or use center, scale, poly or bs."
            )


def _compare_levels(call: Call, *arguments: Any) -> Array:
    coded = [argument for argument in arguments if isinstance(argument, Coded)]
    others = [argument for argument in arguments if not isinstance(argument, Coded)]
    if call.function not in ("equal", "not_equal") or len(coded) != 1 or np.ndim(others[0]):
        names = " and ".join(map(quoted, columns_of(call)))
        raise ModelError(
            f"The formula applies {call.function} to {names}, mixing text and numbers. "
            "A text column can only be compared with one of its levels, as in I(sex == 'male'). "
            "A date counts days since 1970."
        )
    is_equal = coded[0].recoded((level_text(others[0]),)) == 0
    return np.where(is_missing(coded[0]), np.nan, is_equal == (call.function == "equal"))


def _run(expression: Python, values: Values) -> Array | Coded:
    series = {name: _as_series(values[column]) for name, column in expression.columns}
    for name in [name for name, column in expression.columns if column in expression.dates]:
        series[name] = pd.to_datetime((series[name] * 86_400_000).round(), unit="ms")
    try:
        with np.errstate(all="ignore"):
            result = pd.Series(eval(expression.code, {"np": np, "pd": pd, **expression.scope, **series}))
    except Exception as error:
        raise ModelError(
            f"Cannot compute {quoted(expression.code)} in the formula: {error}.{_hint(expression.code)}"
        ) from error
    if {len(column) for column in series.values()} != {len(result)}:
        raise ModelError(f"In the formula, {quoted(expression.code)} must give one value for each row.")
    return result.to_numpy(np.float64, na_value=np.nan) if result.dtype.kind in "biuf" else as_coded(result)


def _hint(code: str) -> str:
    return "".join(f" {hint}" for habit, hint in _HABITS_FROM_R.items() if habit in code)


def _as_series(column: Array | Coded) -> pd.Series:
    if isinstance(column, Coded):
        return pd.Series(np.array([*column.levels, None], dtype=object)[column.codes])
    return pd.Series(column)


def _difference_quotient(expression: Python, values: Values, column: str) -> Array:
    x: Any = values[column]
    spread = x.std() or 1.0
    step = 1e-5 * np.clip(np.abs(x), 1e-3 * spread, spread)
    above, below = (evaluate(expression, {**values, column: x + sign * step}) for sign in (1, -1))
    return (above - below) / ((x + step) - (x - step))
