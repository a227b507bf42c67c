"""The service, as one user sees it."""

import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from .connection import Connection
from .sandbox import Sandbox


class Client:
    """`url` and `token` default to COFFERDAM_URL and COFFERDAM_TOKEN. Threads can share a client.

    `timeout` bounds each silence of the service, in seconds. By default there is none, since a command or an
    approver may be silent for long.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | None = None,
        timeout: float | None = None,
    ) -> None:
        token = (token or os.environ.get("COFFERDAM_TOKEN") or "").strip()
        if not token:
            raise ValueError("pass a token or set COFFERDAM_TOKEN; `cofferdam token create USER` makes one")
        url = url or os.environ.get("COFFERDAM_URL") or "http://127.0.0.1:7310"
        self._connection = Connection(url, token, ca_file, timeout)

    def sandbox(
        self,
        label: str | None = None,
        *,
        policy: Mapping[str, Any] | None = None,
        routes: Sequence[Mapping[str, Any]] | None = None,
        task: str = "",
        snapshot: str = "",
        image: str = "",
    ) -> Sandbox:
        """Makes a sandbox and starts it. `policy` and `routes` must be within the operator's."""
        label = label or uuid.uuid4().hex
        body: dict[str, Any] = {"label": label, "task": task, "from": snapshot}
        if image:
            body["image"] = image
        if policy is not None:
            body["policy"] = dict(policy)
        if routes is not None:
            body["routes"] = [dict(route) for route in routes]
        self._connection.json("POST", "/v1/sandboxes", body)
        return Sandbox(self._connection, label)

    def attach(self, label: str) -> Sandbox:
        """A sandbox that you made earlier."""
        self._connection.json("GET", f"/v1/sandboxes/{quote(label, safe='')}")
        return Sandbox(self._connection, label)

    def labels(self) -> list[str]:
        return [sandbox["label"] for sandbox in self._connection.json("GET", "/v1/sandboxes")["sandboxes"]]

    def delete_snapshot(self, snapshot: str) -> None:
        self._connection.json("DELETE", f"/v1/snapshots/{quote(snapshot, safe='')}")

    def revoke(self, secret: str) -> None:
        """Your sandboxes, live and later ones, lose the use of that secret."""
        self._connection.json("POST", f"/v1/secrets/{quote(secret, safe='')}/revoke")
