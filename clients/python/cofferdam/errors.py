"""What can go wrong. Everything that this package raises for the service is a CofferdamError."""

from typing import Any


class CofferdamError(Exception):
    """`status` is the HTTP status, or None if no whole answer came. `details` may hold a `witness`."""

    def __init__(
        self, message: str, status: int | None = None, details: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.details = details or {}


class CommandFailed(CofferdamError):
    """A command that was run with check=True did not exit with 0."""


class Denied(CofferdamError):
    """The policy refused a tool call. The message is fit to be shown to the model."""
