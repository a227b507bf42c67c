"""A client for `cofferdam serve`: sandboxes, and a policy in front of tool functions."""

from .client import Client
from .errors import CofferdamError, CommandFailed, Denied
from .guard import Guard
from .process import Completed, Process
from .sandbox import Decision, Sandbox

__all__ = [
    "Client",
    "CofferdamError",
    "CommandFailed",
    "Completed",
    "Decision",
    "Denied",
    "Guard",
    "Process",
    "Sandbox",
]
