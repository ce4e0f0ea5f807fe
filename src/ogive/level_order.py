"""One order for levels that were found in separate parts of the data."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any


def merged_order(orders: Iterable[Iterable[Any]], keys: Sequence[Any] = (None,)) -> list[Any]:
    """Sorted by the first of `keys` that applies, if each part is sorted; else as the parts declare them."""
    distinct = [list(order) for order in dict.fromkeys(map(tuple, orders))]
    every = list(dict.fromkeys(level for order in distinct for level in order))
    if len(distinct) == 1:
        return every
    if all(order in _sortings(order, keys) for order in distinct):
        return [*_sortings(every, keys), every][0]
    graph: TopologicalSorter[Any] = TopologicalSorter(dict.fromkeys(every, ()))
    for order in distinct:
        for before, after in pairwise(order):
            graph.add(after, before)
    with suppress(CycleError):
        return list(graph.static_order())
    return every


def _sortings(levels: list[Any], keys: Sequence[Any]) -> list[list[Any]]:
    found = []
    for key in keys:
        with suppress(TypeError, ValueError):
            found.append(sorted(levels, key=key))
    return found
