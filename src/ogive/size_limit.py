"""The one limit that holds for every fit."""

MOST_COEFFICIENTS = 500_000_000


def require_room_for(count: int, error: type[ValueError] = ValueError) -> None:
    """`count` covers every class, and every fit of a path."""
    if count > MOST_COEFFICIENTS:
        raise error(
            f"This needs {count:,} coefficients in all, and the limit is {MOST_COEFFICIENTS:,}. "
            "Use fewer columns, levels or classes, or fewer values of C."
        )
