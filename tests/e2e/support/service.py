"""A running `cofferdam serve`, and callers of its API that check each answer against its description."""

import http.client
import json
import re
import ssl
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import jsonschema

from .box import REPOSITORY, json_lines, wait_for

DESCRIPTION = json.loads((REPOSITORY / "src/service/assets/openapi.json").read_text())
OPERATIONS = [
    (method.upper(), path, operation)
    for path, methods in DESCRIPTION["paths"].items()
    for method, operation in methods.items()
]


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def lines(self):
        return json_lines(self.body.decode())

    def __getitem__(self, key):
        return self.json()[key]


def check_against_description(method, target, answer):
    for known, path, operation in OPERATIONS:
        if known != method or not re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), urlsplit(target).path):
            continue
        error = DESCRIPTION["components"]["responses"]["Error"]
        response = error if answer.status >= 400 else operation["responses"][str(answer.status)]
        kind = answer.headers.get_content_type()
        if kind in ("application/json", "application/jsonl"):
            schema = {**response["content"][kind]["schema"], "components": DESCRIPTION["components"]}
            validator = jsonschema.Draft202012Validator(schema)
            for value in answer.lines() if kind.endswith("l") else [answer.json()]:
                validator.validate(value)


class Caller:
    def __init__(self, service, token):
        self.service, self.token = service, token

    def send(self, method, path, body=None, headers=None):
        """Sends a request, and returns its connection without waiting for the answer."""
        url = urlsplit(self.service.url)
        if url.scheme == "https":
            context = ssl.create_default_context(cafile=self.service.ca_file)
            link = http.client.HTTPSConnection("127.0.0.1", url.port, timeout=120, context=context)
        else:
            link = http.client.HTTPConnection("127.0.0.1", url.port, timeout=120)
        credential = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        content = json.dumps(body) if isinstance(body, (dict, list)) else body
        link.request(method, path, content, {**credential, **(headers or {})})
        return link

    def call(self, method, path, body=None, expect=range(200, 300), headers=None):
        """`expect` is a status or several."""
        link = self.send(method, path, body, headers)
        response = link.getresponse()
        answer = Answer(response.status, response.headers, response.read())
        link.close()
        assert answer.status in ([expect] if isinstance(expect, int) else expect), (method, path, answer)
        check_against_description(method, path, answer)
        return answer

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def create(self, label="work", expect=201, **settings):
        return self.post("/v1/sandboxes", {"label": label, **settings}, expect=expect)

    def sh(self, script, label="work", **settings):
        """The last line of the command's stream, with its text under "stdout" and "stderr"."""
        body = {"command": ["sh", "-c", script], **settings}
        *pieces, last = self.post(f"/v1/sandboxes/{label}/commands", body).lines()
        for stream in ("stdout", "stderr"):
            last[stream] = "".join(piece["text"] for piece in pieces if piece["stream"] == stream)
        return last

    def write(self, path, content, label="work", **options):
        return self.call("PUT", f"/v1/sandboxes/{label}/files?path={quote(path)}", content, **options)

    def read(self, path, label="work", **options):
        return self.get(f"/v1/sandboxes/{label}/files?path={quote(path)}", **options).body

    def decide(self, tool, label="work", **arguments):
        call = {"tool": tool, "arguments": arguments}
        return self.post(f"/v1/sandboxes/{label}/decisions", call)["decision"]


class Service:
    """Serves the box's config, if it has one. It is killed with the box."""

    def __init__(self, box, *flags, listen="127.0.0.1:0", ca_file=None):
        self.box, self.ca_file = box, ca_file
        self.arguments = ["serve", "--listen", listen, *box.config_flags(), *flags]
        self.log = box.root / f"serve-{len(box.started)}.log"
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = self.box.start(*self.arguments, stderr=log)
        self.url = self.printed(r"listening on (\S+)\n")

    def printed(self, pattern):
        def found():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return wait_for(found, pattern)[1]

    def caller(self, token=None):
        return Caller(self, token)

    def user(self, name, *roles, expires="1h"):
        flags = [word for role in roles for word in ("--role", role)]
        return self.caller(self.box.cli("token", "create", name, *flags, "--expires", expires).stdout.strip())
