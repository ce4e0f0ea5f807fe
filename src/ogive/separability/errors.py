"""The one way in which the check for separation can fail."""


class SeparationUndecidedError(ValueError):
    """The data are too large or too ill-conditioned for an answer that can be verified."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return (
            f"Separation could not be decided: {self.reason}. "
            "Use fewer columns, or a penalty, with which a finite fit always exists."
        )
