"""What the model layer raises and warns."""

from typing import Any


class ModelError(ValueError):
    """A model that cannot be fitted, used or loaded as asked. The message gives cause and remedy."""


class NoUsableRowsError(ModelError):
    """No row counts, which is no mistake in one partition of many. `intake` tells what became of them."""

    def __init__(self, message: str, intake: Any = None) -> None:
        super().__init__(message)
        self.intake = intake


class UnscoredRowsWarning(UserWarning):
    """Some rows had a missing value or an unseen level, and got no prediction."""

    def __init__(self, message: str, count: int = 0) -> None:
        super().__init__(message)
        self.count = count


class NotConvergedWarning(UserWarning):
    """A fit stopped short of its optimum."""


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """ "1 row", "2,000 rows"."""
    return f"{count:,.10g} {noun if count == 1 else plural or noun + 's'}"


def argument(name: str, value: object) -> str:
    """An argument of `fit` as both front doors spell it."""
    return f"--{name.replace('_', '-')} {value} (in Python, {name}={value!r})"
