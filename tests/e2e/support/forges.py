"""Mocks of GitHub and GitLab, as handlers for an Upstream. They page and redirect as those services do."""

import base64
import io
import json
import re
import secrets
import shutil
import subprocess
import threading
import urllib.parse
import zipfile
from pathlib import Path

from support.keys import made_up_key
from support.repositories import host_sh

NOT_FOUND = (404, {}, {"message": "Not Found"})
LFS = {"Content-Type": "application/vnd.git-lfs+json"}


def split_target(request):
    path, _, query = request.path.partition("?")
    return path, dict(urllib.parse.parse_qsl(query))


class Forge:
    """Git, Git LFS and signed links, for the repository `name` and its neighbour acme/secrets.

    The project is a clone of the first. `strays` holds each request that showed the token to a storage host.
    """

    def __init__(self, box, name):
        self.box, self.name, self.token = box, name, made_up_key()
        self.root = box.root / "forge"
        self.objects, self.links, self.strays = {}, {}, []
        box.write(box.home / ".gitconfig", "[user]\nname = Ann\nemail = ann@home.test\n")
        host_sh(
            box,
            f"""
            git init -q -b main; echo one >file; git add file; git commit -qm one
            for name in {name} acme/secrets; do git clone -q --bare . {self.root}/$name.git; done
            git remote add origin git@{self.HOSTS[0]}:{name}.git; git update-ref refs/remotes/origin/main HEAD
            """,
        )

    def install(self, program):
        """Gives the user the program alone, and returns the table that shows it inside."""
        folder = self.box.home / ".local/bin"
        folder.mkdir(parents=True)
        shutil.copy(program, folder)
        self.box.env["PATH"] += f":{folder}"
        return f'[files]\nprograms = ["{program.name}"]'

    def branches(self):
        return host_sh(
            self.box, f"git -C {self.root}/{self.name}.git branch --format='%(refname:short)'"
        ).split()

    def signed(self, address, handler):
        """A link that works as it is, for whoever has it."""
        link = f"{address}?sig={secrets.token_hex(8)}%3D&rscd=attachment%3B%20filename%3Dx"
        self.links[link] = handler
        return link

    def redirect(self, address, content):
        return 302, {"Location": self.signed(address, lambda request: (200, {}, content))}, ""

    def __call__(self, request):
        host, shown = request.headers["Host"], request.headers["Authorization"] or ""
        if shown.startswith("Basic "):
            shown = base64.b64decode(shown[6:]).decode()
        if host not in self.HOSTS[: self.OWN_HOSTS]:
            if self.token in shown:
                self.strays.append(request)
            return self.links.get(f"https://{host}{request.path}", lambda _: (403, {}, "bad signature"))(
                request
            )
        if not shown.endswith(self.token):
            return 401, {"WWW-Authenticate": "Basic"}, {"message": "Bad credentials"}
        path, query = split_target(request)
        if found := re.fullmatch(r"/(.*?)(?:\.git)?/(?:info/refs|(git-\w+-pack))", path):
            return self.git(request, found[1], found[2] or query["service"])
        if path.endswith("/info/lfs/locks/verify"):
            return 200, LFS, {"ours": [], "theirs": []}
        if path.endswith("/info/lfs/objects/batch"):
            asked = request.json()
            objects = [
                {
                    **each,
                    "authenticated": True,
                    "actions": self.lfs_actions(request, asked["operation"], each),
                }
                for each in asked["objects"]
            ]
            return 200, LFS, {"objects": objects}
        return self.api(request, path, query)

    def git(self, request, name, service):
        listing = ["--advertise-refs"] if request.method == "GET" else []
        command = ["git", service[4:], "--stateless-rpc", *listing, self.root / f"{name}.git"]
        output = self.box.host(*command, input=request.body, text=False).stdout
        lead = f"{len(service) + 15:04x}# service={service}\n0000".encode() if listing else b""
        return (
            200,
            {"Content-Type": f"application/x-{service}-{'advertisement' if listing else 'result'}"},
            lead + output,
        )


class GitHub(Forge):
    """`mutations` holds the name and the input of each GraphQL mutation that ran."""

    OWN_HOSTS = 2
    HOSTS = (
        "github.com",
        "api.github.com",
        "lfs.github.com",
        "github-cloud.s3.amazonaws.com",
        "github-cloud.githubusercontent.com",
        "release-assets.githubusercontent.com",
        "results-receiver.actions.githubusercontent.com",
        "productionresultssa1.blob.core.windows.net",
    )
    API = "https://api.github.com/repos/acme/app"

    def __init__(self, box, clients):
        super().__init__(box, "acme/app")
        self.clients, self.graph, self.mutations, self.lock = clients, None, [], threading.Lock()

    def close(self):
        if self.graph:
            self.graph.communicate()

    def graphql(self, request):
        with self.lock:
            self.graph = self.graph or subprocess.Popen(
                ["node", Path(__file__).with_name("github_graph.cjs")],
                env={**self.box.env, "NODE_PATH": str(self.clients)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            print(json.dumps(request.json()), file=self.graph.stdin, flush=True)
            reply = json.loads(self.graph.stdout.readline())
        self.mutations += reply["mutations"]
        return 200, {}, reply["answer"]

    def lfs_actions(self, request, operation, wanted):
        oid = wanted["oid"]
        if operation == "download":
            address = f"https://github-cloud.githubusercontent.com/alambic/media/1/{oid}"
            return {"download": {"href": self.signed(address, lambda _: (200, {}, self.objects[oid]))}}

        def action(address, proof, act):
            def handler(request):
                return (
                    (act(request) or (200, {}, ""))
                    if request.headers["Authorization"] == proof
                    else (403, {}, "")
                )

            return {"href": self.signed(address, handler), "header": {"Authorization": proof}}

        return {
            "upload": action(
                f"https://github-cloud.s3.amazonaws.com/alambic/media/1/{oid}",
                f"AWS4-HMAC-SHA256 Signature={secrets.token_hex(8)}",
                lambda request: self.objects.update({oid: request.body}),
            ),
            "verify": action(
                f"https://lfs.github.com/acme/app/objects/{oid}/verify",
                f"RemoteAuth {secrets.token_hex(8)}",
                lambda request: None if oid in self.objects else NOT_FOUND,
            ),
        }

    def api(self, request, path, query):
        if path == "/graphql":
            return self.graphql(request)
        path = re.sub(r"^(/repos)?/acme/app|^/repositories/77", "", path)
        if path == "/labels":
            number = int(query.get("page", 1))
            pages = "https://api.github.com/repositories/77/labels?per_page=100&page="
            link = (
                {"Link": f'<{pages}{number + 1}>; rel="next", <{pages}3>; rel="last"'} if number < 3 else {}
            )
            return 200, link, [] if number == 2 else [{"name": f"label-{number}"}]
        if path == "/issues/9":  # It was transferred.
            return 301, {"Location": "https://api.github.com/repositories/78/issues/1"}, ""
        if path == "/tags":
            return 429, {"Retry-After": 60}, {"message": "You have exceeded a secondary rate limit"}
        if path.startswith("/pulls/") and "diff" in request.headers["Accept"]:
            return 200, {}, "diff --git a/file b/file\n+two\n"
        if path == "/releases/tags/v1":
            return (
                200,
                {},
                {
                    "id": 1,
                    "tag_name": "v1",
                    "assets": [{"name": "tool.txt", "url": f"{self.API}/releases/assets/5"}],
                },
            )
        if path in ("/releases/assets/5", "/releases/download/v1/tool.txt"):
            return self.redirect(
                "https://release-assets.githubusercontent.com/github-production-release-asset/77/5",
                "the asset\n",
            )
        return self.actions(path.removeprefix("/actions"))

    def actions(self, path):
        done = {"status": "completed", "conclusion": "success"}
        run = {"id": 8, "workflow_id": 3, "name": "CI", "jobs_url": f"{self.API}/actions/runs/8/jobs", **done}
        job = {
            "id": 6,
            "run_id": 8,
            "name": "build",
            "steps": [{"name": "Test", "number": 1, **done}],
            **done,
        }
        if path == "/runs/8/logs":
            archive = io.BytesIO()
            with zipfile.ZipFile(archive, "w") as logs:
                logs.writestr("build/1_Test.txt", "the log's line\n")
            storage = self.redirect(
                "https://productionresultssa1.blob.core.windows.net/actions-results/8.zip", archive.getvalue()
            )
            return (
                302,
                {
                    "Location": self.signed(
                        "https://results-receiver.actions.githubusercontent.com/rest/runs/8/logs",
                        lambda _: storage,
                    )
                },
                "",
            )
        pages = {
            "/runs": {"total_count": 1, "workflow_runs": [run]},
            "/runs/8": run,
            "/runs/8/jobs": {"total_count": 1, "jobs": [job]},
            "/workflows": {"workflows": [{"id": 3, "name": "CI"}]},
            "/workflows/3": {"id": 3, "name": "CI"},
        }
        return (200, {}, pages[path]) if path in pages else NOT_FOUND


class GitLab(Forge):
    """`posts` holds the path below the project, and the body, of each write to the API."""

    OWN_HOSTS = 1
    HOSTS = ("gitlab.com", "storage.googleapis.com")

    def __init__(self, box):
        super().__init__(box, "acme/tools/app.js")
        self.posts, self.merge_requests = [], []

    def lfs_actions(self, request, operation, wanted):
        href = f"https://gitlab.com/{self.name}.git/gitlab-lfs/objects/{wanted['oid']}"
        href += f"/{wanted['size']}" if operation == "upload" else ""
        # GitLab hands the caller's own credential back.
        return {operation: {"href": href, "header": {"Authorization": request.headers["Authorization"]}}}

    def api(self, request, path, query):
        if found := re.search(r"/gitlab-lfs/objects/(\w+)", path):
            if request.method == "GET":
                return self.redirect(f"https://storage.googleapis.com/lfs/{found[1]}", self.objects[found[1]])
            self.objects[found[1]] = request.body
            return 200, {}, ""
        ann = {"id": 1, "username": "ann"}
        if path == "/api/v4/user":
            return 200, {}, ann
        found = re.fullmatch(r"/api/v4/projects/([^/]+)(.*)", path)
        if not found or urllib.parse.unquote(found[1]) not in (self.name, "42"):
            return NOT_FOUND
        path, web = found[2], f"https://gitlab.com/{self.name}"
        common = {"author": ann, "state": "opened", "created_at": "2026-01-01T00:00:00Z", "project_id": 42}
        common.update(issue_type="issue", updated_at=common["created_at"])
        if request.method != "GET":
            self.posts.append((path, request.json()))
            made = {
                "id": 100,
                "iid": 1,
                "web_url": f"{web}/-{path}/1",
                **common,
                **request.json(),
                "labels": [],
            }
            if path == "/merge_requests":
                self.merge_requests.append({**made, "source_project_id": 42, "references": {"full": "!1"}})
            return 201, {}, made
        issues = [
            {"id": n, "iid": n, "title": f"Issue {n}", "web_url": f"{web}/-/issues/{n}", **common}
            for n in (1, 2)
        ]
        if path == "/issues":
            number = int(query.get("page", 1))
            later = f"https://gitlab.com/api/v4/projects/{found[1]}/issues?id={found[1]}&page=2"
            link = {"Link": f'<{later}>; rel="next"', "X-Next-Page": 2} if number == 1 else {}
            return 200, link, [issues[number - 1]]
        pages = {
            "": {
                **{"id": 42, "path": "app.js", "path_with_namespace": self.name, "default_branch": "main"},
                **{
                    "web_url": web,
                    "http_url_to_repo": f"{web}.git",
                    "ssh_url_to_repo": f"git@gitlab.com:{self.name}.git",
                },
                **{
                    "merge_requests_enabled": True,
                    "merge_requests_access_level": "enabled",
                    "issues_enabled": True,
                },
                "namespace": {"full_path": "acme/tools"},
            },
            "/issues/1": issues[0],
            "/merge_requests": self.merge_requests,
            "/merge_requests/1": (self.merge_requests or [{}])[0],
            "/merge_requests/1/approval_state": {"rules": []},
            "/merge_requests/1/versions": [{"id": 1}],
            "/merge_requests/1/versions/1": {
                "diffs": [{"old_path": "file", "new_path": "file", "diff": "+two\n"}]
            },
            "/jobs/6": {"id": 6, "name": "build", "status": "success", "pipeline": {"id": 8}},
            "/jobs/6/trace": "the log's line\n",
        }
        return (200, {}, pages[path]) if path in pages else NOT_FOUND
