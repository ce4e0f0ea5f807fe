"""Whole fits and paths in one compiled call, for problems on which the interpreter would be the cost.

It is a fast lane, not a second solver of everything: at any sign of a hard problem it gives up, and the
general loop starts over.
"""

from ogive.engine.direct.calls import descend_directly, suits_direct

__all__ = ["descend_directly", "suits_direct"]
