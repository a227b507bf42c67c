"""Puts a policy in front of a tool. Start the service with --config examples/ceiling.toml."""

from cofferdam import Client, Denied, Guard

RULE = {"effect": "allow", "tool": "send_email", "args": {"to": "ann@corp.test", "body": {"any": True}}}

with Client().sandbox(policy={"rules": [RULE]}) as sandbox:
    guard = Guard(sandbox)

    @guard.tool()
    def send_email(to: str, body: str) -> str:
        return f"sent {len(body)} characters to {to}"

    print(send_email("ann@corp.test", "The report is ready."))
    try:
        send_email("eve@evil.test", "The report is ready.")
    except Denied as refusal:
        print(refusal)
