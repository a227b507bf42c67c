"""Runs code in a sandbox, and goes back to a snapshot. Needs COFFERDAM_TOKEN, and perhaps COFFERDAM_URL."""

from cofferdam import Client

client = Client()
with client.sandbox() as sandbox:
    sandbox.write("work/answer.py", "print(6 * 7)\n")
    print(sandbox.run(["python3", "work/answer.py"], check=True).stdout, end="")

    snapshot = sandbox.save()
    sandbox.run(["rm", "-r", "work"], check=True)
    sandbox.restore(snapshot)
    print(sandbox.read("work/answer.py").decode(), end="")
    client.delete_snapshot(snapshot)
