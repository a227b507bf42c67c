"""A sandbox's policy in front of any tool function."""

import asyncio
import functools
import inspect
import json
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .errors import Denied
from .sandbox import Sandbox

Tool = TypeVar("Tool", bound=Callable[..., Any])

# Leaves room for the arguments in a request of 1 MiB.
_MAX_RESULT = 256 << 10


def _named_arguments(call: inspect.BoundArguments) -> dict[str, Any]:
    """What the function will get, defaults included, but for those left at a default of None."""
    given = set(call.arguments)
    call.apply_defaults()
    named: dict[str, Any] = {}
    for index, (name, value) in enumerate(call.arguments.items()):
        kind = call.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD:
            if named.keys() & value.keys():
                raise TypeError(f"two arguments have the name {(named.keys() & value.keys()).pop()!r}")
            named.update(value)
        elif (index == 0 and name in ("self", "cls")) or (name not in given and value in (None, ())):
            continue
        else:
            named[name] = value
    # An object that is judged as its text could be anything to the function, so only JSON will do.
    json.dumps(named, allow_nan=False)
    return named


def _reportable(result: object) -> object:
    """Leaving a value out can only make the run believe less."""
    try:
        text = json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        return None
    return result if len(text) <= _MAX_RESULT else None


class Guard:
    """Each call is decided by the service first, and runs only on an `allow`; no answer is a no.

    It is a control only while the model cannot run code in this process.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def tool(self, name: str | None = None, *, trusted: bool = False) -> Callable[[Tool], Tool]:
        """A decorator, for plain and async functions. A refused call raises Denied.

        Unless the tool is `trusted`, a call taints the run, even if it raises: an error's text is read too.
        """

        def decorate(function: Tool) -> Tool:
            tool = name or function.__name__
            signature = inspect.signature(function)

            def before(*args: Any, **kwargs: Any) -> dict[str, Any]:
                arguments = _named_arguments(signature.bind(*args, **kwargs))
                decision = self._sandbox.decide(tool, arguments)
                if not decision.allowed:
                    raise Denied(f"{tool} was refused: {decision.reason}", details={"rule": decision.rule})
                return arguments

            def after(arguments: dict[str, Any], result: object) -> None:
                self._sandbox.report(tool, arguments, _reportable(result), trusted)

            @functools.wraps(function)
            def guarded(*args: Any, **kwargs: Any) -> Any:
                arguments, result = before(*args, **kwargs), None
                try:
                    return (result := function(*args, **kwargs))
                finally:
                    after(arguments, result)

            @functools.wraps(function)
            async def guarded_async(*args: Any, **kwargs: Any) -> Any:
                arguments, result = await asyncio.to_thread(before, *args, **kwargs), None
                try:
                    return (result := await function(*args, **kwargs))
                finally:
                    await asyncio.to_thread(after, arguments, result)

            return cast(Tool, guarded_async if inspect.iscoroutinefunction(function) else guarded)

        return decorate
