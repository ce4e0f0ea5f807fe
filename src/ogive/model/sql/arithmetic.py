"""Expressions as SQL that gives NULL, and no error, wherever NumPy gives NaN."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from sqlglot import exp

from ogive.model.errors import ModelError
from ogive.model.formula.expressions import TESTS, Call, Column, Constant, Expression, columns_of, evaluate
from ogive.model.variables import level_text, spellings
from ogive.tables import Kind
from ogive.tables.errors import listed

Sql = exp.Expr
# Of the tree for one transform. Guards repeat their operands, so nesting multiplies them.
MOST_NODES = 100_000
# Below this exp is lost in rounding, and some engines raise an error for its underflow.
FLOOR = -700.0
_CEILING = 709.78
_SECONDS_IN_A_DAY = 86400.0
_CHAINS = ("logical_and", "logical_or")


def digits(value: float) -> str:
    """With an exponent, since engines read 0.1 as a decimal and round products of those."""
    text = repr(float(value) + 0.0)
    return text if "e" in text else f"{text}e0"


def number(value: float) -> Sql:
    return exp.Literal(this=digits(value), is_string=False)


def column(name: str) -> Sql:
    return exp.Column(this=exp.Identifier(this=name, quoted=True))


def binary(kind: type[Sql], left: Sql, right: Sql) -> Sql:
    return exp.Paren(this=kind(this=left, expression=right))


def balanced(kind: type[Sql], terms: Sequence[Sql]) -> Sql:
    """Engines limit the depth of an expression, so a long sum is a tree of short ones."""
    if len(terms) > 16:
        size = -(-len(terms) // 16)
        terms = [balanced(kind, terms[start : start + size]) for start in range(0, len(terms), size)]
    total = terms[0]
    for term in terms[1:]:
        total = kind(this=total, expression=term)
    return exp.Paren(this=total) if len(terms) > 1 else total


def case(
    branches: Sequence[tuple[Sql, Sql]], otherwise: Sql | None = None, subject: Sql | None = None
) -> Sql:
    return exp.Case(
        this=subject, ifs=[exp.If(this=test, true=value) for test, value in branches], default=otherwise
    )


def bounded_exp(x: Sql) -> Sql:
    return case([(exp.LT(this=x.copy(), expression=number(FLOOR)), number(0))], exp.Exp(this=x))


def _where(kind: type[Sql], x: Sql, bound: float, value: Sql) -> Sql:
    return case([(kind(this=x.copy(), expression=number(bound)), value)])


def _truth(test: Sql) -> Sql:
    return case([(test, number(1)), (exp.Not(this=exp.Paren(this=test.copy())), number(0))])


def _is_set(x: Sql) -> Sql:
    """Without a second copy of x, since these nest deeply."""
    return binary(exp.Mul, number(1), exp.Abs(this=exp.Sign(this=x)))


def _divide(a: Sql, b: Sql) -> Sql:
    divisor = b if isinstance(b, exp.Literal) and float(b.name) else exp.Nullif(this=b, expression=number(0))
    return exp.Paren(this=exp.Div(this=a, expression=divisor, typed=True))


def _log(x: Sql, base: float | None = None) -> Sql:
    natural = _where(exp.GT, x, 0, exp.Ln(this=x))
    return natural if base is None else _divide(natural, number(log(base)))


def _power(a: Sql, b: Sql) -> Sql:
    if isinstance(b, exp.Literal) and float(b.name).is_integer() and float(b.name) >= 0:
        return exp.Pow(this=a, expression=b)
    size = binary(exp.Mul, b.copy(), _log(exp.Abs(this=a.copy())))
    is_real = binary(
        exp.Or,
        exp.GT(this=a.copy(), expression=number(0)),
        exp.EQ(this=b.copy(), expression=exp.Floor(this=b.copy())),
    )
    within_range = [
        (exp.LT(this=size.copy(), expression=number(FLOOR)), number(0)),
        (exp.LT(this=size, expression=number(_CEILING)), exp.Pow(this=a.copy(), expression=b.copy())),
    ]
    of_zero = case([(number(0), number(1)), (number(1), number(0))], subject=exp.Sign(this=b))
    return case([(exp.EQ(this=a, expression=number(0)), of_zero), (is_real, case(within_range))])


def _extreme(kind: type[Sql], a: Sql, b: Sql) -> Sql:
    """GREATEST and LEAST skip NULL in some engines."""
    return case(
        [(kind(this=a.copy(), expression=b.copy()), a.copy()), (kind(this=b.copy(), expression=a), b)]
    )


def _floor(kind: type[Sql]) -> Callable[[Sql], Sql]:
    return lambda x: exp.Cast(this=kind(this=x), to=exp.DataType.build("double"))


def _arithmetic(kind: type[Sql]) -> Callable[[Sql, Sql], Sql]:
    return lambda a, b: binary(kind, a, b)


def _comparison(kind: type[Sql]) -> Callable[[Sql, Sql], Sql]:
    return lambda a, b: _truth(kind(this=a, expression=b))


FUNCTIONS: dict[str, Callable[..., Sql]] = {
    "add": _arithmetic(exp.Add),
    "subtract": _arithmetic(exp.Sub),
    "multiply": _arithmetic(exp.Mul),
    "divide": _divide,
    "power": _power,
    "mod": lambda a, b: binary(exp.Sub, a.copy(), binary(exp.Mul, b.copy(), exp.Floor(this=_divide(a, b)))),
    "minimum": lambda a, b: _extreme(exp.LTE, a, b),
    "maximum": lambda a, b: _extreme(exp.GTE, a, b),
    "where": lambda test, a, b: case([(number(1), a), (number(0), b)], subject=_is_set(test)),
    "abs": lambda x: exp.Abs(this=x),
    "sqrt": lambda x: _where(exp.GTE, x, 0, exp.Sqrt(this=x)),
    "exp": lambda x: _where(exp.LT, x, _CEILING, bounded_exp(x)),
    "log": _log,
    "log1p": lambda x: _log(binary(exp.Add, number(1), x)),
    "log2": lambda x: _log(x, 2),
    "log10": lambda x: _log(x, 10),
    "sin": lambda x: exp.Sin(this=x),
    "cos": lambda x: exp.Cos(this=x),
    "floor": _floor(exp.Floor),
    "ceil": _floor(exp.Ceil),
    "less": _comparison(exp.LT),
    "less_equal": _comparison(exp.LTE),
    "greater": _comparison(exp.GT),
    "greater_equal": _comparison(exp.GTE),
    "equal": _comparison(exp.EQ),
    "not_equal": _comparison(exp.NEQ),
    "logical_and": lambda *parts: balanced(exp.Mul, list(map(_is_set, parts))),
    "logical_or": lambda *parts: _is_set(balanced(exp.Add, [exp.Abs(this=part) for part in parts])),
    "logical_not": lambda x: binary(exp.Sub, number(1), _is_set(x)),
}


@dataclass(frozen=True)
class Translator:
    kinds: Mapping[str, Kind]
    dialect: str
    missing_numbers: Sequence[float]

    def value(self, name: str) -> Sql:
        return source(name) if self.kinds[name] == "category" else self._column(name)

    def is_text(self, expression: Expression) -> bool:
        return isinstance(expression, Column) and self.kinds[expression.column] == "category"

    def text(self, name: str, levels: Sequence[str]) -> Sql:
        """A category, without stray spaces unless its levels have some."""
        text = exp.Cast(this=source(name), to=exp.DataType.build("text"))
        return exp.Trim(this=text) if all(level == level.strip(" ") for level in levels) else text

    def number(self, expression: Expression) -> Sql:
        if isinstance(expression, Column):
            return self._column(expression.column)
        if isinstance(expression, Constant):
            return number(float(expression.value))
        assert isinstance(expression, Call)
        if expression.function in TESTS and any(map(self.is_text, expression.arguments)):
            return self._level_test(expression)
        result = FUNCTIONS[expression.function](*map(self.number, _operands(expression)))
        if sum(1 for _ in result.walk()) > MOST_NODES:
            raise ModelError(
                f"A transform of {listed(columns_of(expression))} nests so deeply that its SQL has over "
                f"{MOST_NODES:,} parts. Add it to the data as a column."
            )
        return result

    def _column(self, name: str) -> Sql:
        value, kind = source(name), self.kinds[name]
        if kind == "date":
            return _divide(self._seconds(value), number(_SECONDS_IN_A_DAY))
        if kind == "boolean":
            # As text, since engines and loaders store truth in many ways.
            words = exp.Lower(this=exp.Cast(this=value, to=exp.DataType.build("text")))
            truths = {"true": 1, "1": 1, "1.0": 1, "false": 0, "0": 0, "0.0": 0}
            return case(
                [(exp.Literal.string(word), number(truth)) for word, truth in truths.items()], subject=words
            )
        amount: Sql = exp.Cast(this=value, to=exp.DataType.build("double"))
        if self._is_sqlite:  # It would cast a blank, or any other text, to zero.
            amount = case([(exp.EQ(this=value.copy(), expression=amount.copy()), amount)])
        for marker in self.missing_numbers:
            amount = exp.Nullif(this=amount, expression=number(marker))
        return amount

    @property
    def _is_sqlite(self) -> bool:
        return self.dialect == "sqlite"

    def _seconds(self, value: Sql) -> Sql:
        if not self._is_sqlite:
            seconds = exp.TimeToUnix(this=exp.Cast(this=value, to=exp.DataType.build("timestamp")))
            return exp.Cast(this=seconds, to=exp.DataType.build("double"))
        whole, within_minute, whole_within = (
            exp.Anonymous(this="STRFTIME", expressions=[exp.Literal.string(form), value.copy()])
            for form in ("%s", "%f", "%S")
        )
        fraction = binary(exp.Sub, within_minute, whole_within)
        return binary(exp.Add, exp.Cast(this=whole, to=exp.DataType.build("double")), fraction)

    def _level_test(self, call: Call) -> Sql:
        text, other = sorted(call.arguments, key=self.is_text, reverse=True)
        name, level = columns_of(text)[0], level_text(np.asarray(evaluate(other, {})).item())
        forms = [exp.Literal.string(form) for form in spellings([level])]
        test = exp.In(this=self.text(name, [level]), expressions=forms)
        return _truth(test if call.function == "equal" else exp.Not(this=test))


def _operands(call: Call) -> list[Expression]:
    """A chain of ANDs or of ORs is taken as one, since SQLite's parser has a shallow stack."""
    operands: list[Expression] = []
    for argument in call.arguments:
        if isinstance(argument, Call) and argument.function == call.function and call.function in _CHAINS:
            operands += _operands(argument)
        else:
            operands.append(argument)
    return operands


def source(name: str) -> Sql:
    """Qualified, because SQLite reads an unknown name in double quotes as a string."""
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier("source"))
