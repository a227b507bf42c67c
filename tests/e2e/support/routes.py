"""What the broker's tests share: a made-up token, configs with routes, and clients to run inside."""

import json
import textwrap
from pathlib import Path

TOKEN = "tok_" + "Zq7" * 4 + "madeUpForTests" + "9x"

CLIENT = '''
import http.client, json, os, socket, ssl, sys

def connect(host="api.test", port=443, server_name=None):
    plain = socket.create_connection((host, port), timeout=60)
    return ssl.create_default_context().wrap_socket(plain, server_hostname=server_name or host)

def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.read()
    return [response.status, response.getheader("cofferdam-refusal")]

def raw(data, **where):
    """Sends bytes on a new connection, and returns [status, refusal]."""
    with connect(**where) as connection:
        connection.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return answer(connection)

def request(method, target, body=None, headers={}, host="api.test"):
    connection = http.client.HTTPSConnection(host, timeout=60)
    connection.request(method, target, body, headers)
    return connection.getresponse()

def ask(*arguments, **options):
    response = request(*arguments, **options)
    response.read()
    return [response.status, response.getheader("cofferdam-refusal")]

def report(value):
    print(json.dumps(value), flush=True)
'''
OK = [200, None]


def route(*allow, host="api.test", **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"host": host, **keys}.items()]
    return "\n".join(["[[route]]", *lines, *([f"allow = {json.dumps(allow)}"] if allow else []), ""])


def redirect(authority, port):
    redirection = f'connect_to = {{ "api.test:443" = "127.0.0.1:{port}" }}'
    return f'[network]\nupstream_ca = ["{authority.path}"]\n{redirection}\n'


def secret(box, name="api", value=TOKEN):
    """The [secrets] table for a value in a variable of the host. Inside, $TOKEN is the placeholder."""
    box.env[f"HOST_{name.upper()}"] = value
    variable = "TOKEN" if name == "api" else name.upper()
    return f'[secrets.{name}]\nfrom = "env:HOST_{name.upper()}"\nenv = "{variable}"\n'


def client(script):
    return ["python3", "-c", CLIENT + textwrap.dedent(script)]


def inside(box, script, **options):
    """Runs Python inside with the functions of CLIENT, and returns the one value that it reports."""
    return json.loads(box.run(*client(script), **options).stdout)


def paths(upstream):
    return [request.path for request in upstream.requests]


def broker_of(run):
    """The process id of a live run's broker."""
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    return next(int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "cofferdam-net\n")


def peak_mib(pid):
    line = next(
        line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) / 1024
