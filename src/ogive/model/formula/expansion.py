"""Formulaic's parser, with a limit on how far a formula's operators may multiply its terms."""

from collections.abc import Callable
from functools import cache
from typing import Any

from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator

from ogive.model.errors import ModelError

MOST_PRODUCTS = 100_000


@cache
def bounded_parser() -> DefaultFormulaParser:
    return DefaultFormulaParser(operator_resolver=_BoundedResolver())


class _BoundedResolver(DefaultOperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        operators = super().operators
        interact = next(each for each in operators if each.symbol == ":")
        rules = {
            "*": _bounded,
            ":": _bounded,
            **dict.fromkeys(("**", "^"), lambda own: _power(own, interact)),
        }
        return [
            Operator(
                each.symbol,
                arity=each.arity,
                precedence=each.precedence,
                associativity=each.associativity,
                to_terms=rules[each.symbol](each),
            )
            if each.symbol in rules
            else each
            for each in operators
        ]


def _bounded(operator: Operator) -> Callable[[Any, Any], Any]:
    def expand(left: Any, right: Any) -> Any:
        if len(left) * len(right) > MOST_PRODUCTS:
            raise ModelError(
                f"The formula crosses {len(left):,} terms with {len(right):,}, and the limit is "
                f"{MOST_PRODUCTS:,} products. Name the interactions that you need."
            )
        return operator.to_terms(left, right)

    return expand


def _power(operator: Operator, interact: Operator) -> Callable[[Any, Any], Any]:
    """One factor at a time, since formulaic would list every ordering of every product."""

    def expand(terms: Any, exponent: Any) -> Any:
        if not (text := str(next(iter(exponent), ""))).isdecimal() or int(text) < 2:
            return operator.to_terms(terms, exponent)
        products = terms
        for _ in range(min(int(text), len(terms)) - 1):
            products = _bounded(interact)(products, terms)
        return products

    return expand
