"""A formula's text as an outcome and terms. Formulaic supplies the grammar, and never sees a column's name
unless that is a plain identifier."""

import keyword
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from ogive.model.errors import ModelError
from ogive.model.formula.expressions import Column, columns_of
from ogive.model.formula.translation import Source, Translator
from ogive.tables.errors import quoted

INTERCEPT = "Intercept"
Term = tuple[Source, ...]

_STRING_OR_BACKTICKS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`((?:[^`]|``)+)`""")
_PLACEHOLDER = re.compile(r"_column\d+_")
_NAME = r"`(?:[^`]|``)+`|[^\W\d]\w*"
_SUM_OF_NAMES = re.compile(rf"(?:{_NAME})\s*~\s*(?:(\.)|(?:{_NAME})(?:\s*\+\s*(?:{_NAME}))*)")
_EXAMPLE = "A formula looks like 'y ~ age + sex'; put a name with spaces or symbols in `backticks`."


@dataclass(frozen=True)
class Terms:
    terms: tuple[Term, ...]
    has_intercept: bool

    @cached_property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(source for term in self.terms for source in term))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.sources for name in columns_of(each.expression)))


def backticked(column: str) -> str:
    """A column's name as a formula spells it."""
    is_plain = column.isidentifier() and not keyword.iskeyword(column)
    return column if is_plain else "`" + column.replace("`", "``") + "`"


class Formula:
    """`scope` holds the caller's variables, and `has_column` tells whether a column hides one of them.

    Attributes:
        outcome: The left side.
        has_dot: Whether "." stands for the columns that are not named.
        named: The columns that the terms name.
        removed: The columns that are named only to be taken out.
    """

    def __init__(
        self,
        text: str,
        scope: Mapping[str, Any] | None = None,
        has_column: Callable[[str], bool] = lambda name: True,
    ) -> None:
        if not isinstance(text, str):
            raise ModelError(f"The first argument is the formula, and the second the data. {_EXAMPLE}")
        self.text = text.strip()
        self._scope, self._has_column = scope or {}, has_column
        self._hidden: dict[str, str] = {}
        self._placeholders: dict[str, str] = {}
        self.named: list[str] = []
        self.removed: list[str] = []
        # The commonest formulas need no parser, which takes longer than a small fit, and long to load.
        self._code: str | None = None
        if match := _SUM_OF_NAMES.fullmatch(self.text):
            outcome, *names = map(_without_backticks, re.findall(_NAME, self.text))
            self.outcome, self.has_dot, self.named = _plain(outcome), bool(match[1]), [*dict.fromkeys(names)]
        else:
            self._code = _STRING_OR_BACKTICKS.sub(self._hide_match, self.text)
            self._read_names(self._code)

    def terms(self, columns: Sequence[str] = ()) -> Terms:
        """The right side, with `columns` in place of "."."""
        if self._code is None:
            return Terms(tuple((_plain(name),) for name in (columns if self.has_dot else self.named)), True)
        right = self._parse(self._code, map(self._hide, columns))[1] if self.has_dot else self._right
        factors = [[factor for factor in term.factors if factor.expr != "1"] for term in right]
        terms = tuple(tuple(self._source(factor) for factor in term) for term in factors if term)
        return Terms(terms, has_intercept=len(terms) < len(factors))

    def _read_names(self, code: str) -> None:
        from formulaic.parser.algos import tokenize

        left, self._right = self._parse(code, ())
        if len(left) != 1 or len(left[0].factors) != 1:
            raise ModelError(f"The left of '~' must be one outcome. For counts, give `trials`. {_EXAMPLE}")
        self.outcome = self._source(left[0].factors[0])
        tokens = list(tokenize(code))
        for base, operator in pairwise(tokens):
            if operator.token in ("^", "**") and base.kind.value in ("name", "python") and base.token != ".":
                term = _PLACEHOLDER.sub(self._backticked, base.token)
                raise ModelError(
                    f"In a formula {operator.token} makes interactions, not a power of {quoted(term)}. "
                    f"Write a power as I({term} ** 2)."
                )
        self.has_dot = any(token.token == "." for token in tokens)
        names = [token.token for token in tokens if token.kind.value == "name" and token.token != "."]
        outcomes = columns_of(self.outcome.expression)
        mentioned = [name for name in dict.fromkeys(map(self._reveal, names)) if name not in outcomes]
        self.named = self.terms(mentioned).columns
        self.removed = [name for name in mentioned if name not in self.named]

    def _parse(self, code: str, columns: Iterable[str]) -> tuple[Any, Any]:
        import formulaic

        from ogive.model.formula.expansion import bounded_parser

        context = {"__formulaic_variables_available__": [*columns]}
        try:
            parsed: Any = formulaic.Formula(code, _parser=bounded_parser(), _context=context)
        except RecursionError:
            raise ModelError(
                "A term nests over about 300 operations. Add it to the data as a column."
            ) from None
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            cause = _PLACEHOLDER.sub(self._backticked, str(error).splitlines()[0]).rstrip(".")
            raise ModelError(f"Cannot read the formula {quoted(self.text)}: {cause}. {_EXAMPLE}") from error
        sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
        if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
            raise ModelError(f"The formula {quoted(self.text)} needs one '~' and no '|'. {_EXAMPLE}")
        return sides

    def _source(self, factor: Any) -> Source:
        if factor.eval_method.value == "lookup":
            return _plain(self._reveal(factor.expr))
        if factor.eval_method.value == "literal":
            raise ModelError(f"{factor.expr} is a number, not a term. Write arithmetic as I(2 * x).")
        name = _PLACEHOLDER.sub(self._backticked, factor.expr)
        return Translator(self._column, self._scope).source(factor.expr, name)

    def _column(self, name: str) -> str | None:
        # A vector in the caller's scope could not follow the rows that are dropped or scored.
        is_value = name in self._scope and not getattr(self._scope[name], "shape", ())
        if is_value and not self._has_column(name):
            return None
        return self._reveal(name)

    def _hide(self, column: str) -> str:
        if backticked(column) == column and column not in self._hidden:
            return column
        if column not in self._placeholders:
            self._placeholders[column] = placeholder = f"_column{len(self._hidden)}_"
            self._hidden[placeholder] = column
        return self._placeholders[column]

    def _hide_match(self, match: re.Match[str]) -> str:
        return match[1] or self._hide(match[2].replace("``", "`"))

    def _reveal(self, name: str) -> str:
        return self._hidden.get(name, name)

    def _backticked(self, match: re.Match[str]) -> str:
        return backticked(self._reveal(match[0]))


def _without_backticks(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def _plain(column: str) -> Source:
    return Source(f"`{column}`" if column == INTERCEPT else column, Column(column))
