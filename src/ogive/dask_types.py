"""Telling Dask's collections from other data, without importing Dask."""

from typing import Any


def is_collection(data: Any) -> bool:
    """Whether this is a Dask array, frame or series."""
    return hasattr(type(data), "__dask_graph__")
