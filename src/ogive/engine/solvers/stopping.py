"""The evidence on which a fit ends."""

from math import sqrt

from ogive.engine.compilation import compilable

# Where rounding ends all progress, a fit this close counts as finished whatever was asked for.
ROUNDING_GAP, _ROUNDING_MOVE = 1e-11, 1e-4
# A row that still moves this far may be an outlier whose curvature hides the way to the optimum.
_LARGEST_LAST_MOVE = 0.1


@compilable
def has_finished(
    gain: float,
    gap: float,
    is_newton: bool,
    last_gain: float,
    value: float,
    moves: tuple[float, float],
    bound: float,
    n_fits: int,
    tol: float,
) -> bool:
    """Whether the next step is the last. `moves` are the scores' last two, and `bound` limits the next."""
    before_last, last = moves
    if gap <= ROUNDING_GAP * value and gain >= last_gain / 4 and last <= _ROUNDING_MOVE:
        return True
    if not gap <= tol * tol * value:
        return False
    # The bound is many times the move, and along a path the step leaves a small part of that.
    if bound <= (100 * tol if n_fits > 3 else tol / 3):
        return True
    if last > _LARGEST_LAST_MOVE:
        return False
    # The scores must end within tol / 3, judged by how fast the steps shrink.
    shrink = sqrt(max(gain, 0.0) / last_gain) if last_gain > 0 else 1.0
    if is_newton:
        shrink = max(shrink, last / 2)
    elif before_last > 0:
        # The gain is blind to a direction that few rows feel; their moves are not.
        shrink = max(shrink, last / before_last)
    shrink = min(shrink, 0.9)
    return last * shrink * shrink * (shrink if is_newton else 1.0) / (1 - shrink) <= tol / 3
