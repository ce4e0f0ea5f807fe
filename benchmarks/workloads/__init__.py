"""Each module here lists its `WORKLOADS`. Tools are imported only inside the process that runs them."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Given the data and a tolerance (None for its default), a tool prepares its preferred layout and
# returns the call to be timed.
Tool = Callable[[Any, float | None], Callable[[], Any]]


@dataclass
class Workload:
    """`tools` has "ogive" and the peers.

    `objective(data, result)` gives one or several values to be minimised, computed outside every tool.
    Without it, the peers run at their default tolerances.
    """

    name: str
    target: float
    load: Callable[[], Any]
    tools: dict[str, Tool]
    objective: Callable[[Any, Any], Any] | None = None


def all_workloads() -> dict[str, Workload]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return {workload.name: workload for module in modules for workload in module.WORKLOADS}
