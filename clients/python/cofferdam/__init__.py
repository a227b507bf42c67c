"""A client for `cofferdam serve`: sandboxes, and a policy in front of tool functions."""

from .client import Client
from .errors import CofferdamError, CommandFailed, Denied
from .guard import Guard
from .sandbox import Completed, Decision, Sandbox

__all__ = ["Client", "CofferdamError", "CommandFailed", "Completed", "Decision", "Denied", "Guard", "Sandbox"]
