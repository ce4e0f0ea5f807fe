"""Design matrices: each way of storing the predictors, behind one set of operations."""

from ogive.engine.designs.base import Design
from ogive.engine.designs.dense import Dense
from ogive.engine.designs.sparse import Codes, SparseRows
from ogive.engine.designs.stacked import Stacked

__all__ = ["Codes", "Dense", "Design", "SparseRows", "Stacked"]
