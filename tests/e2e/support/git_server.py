"""A git server over HTTPS, which wants the made-up token."""

import base64
import subprocess

from support.routes import TOKEN


def serve_git(box, make_upstream):
    """A server of the private repositories acme/app and acme/other, and a way to list app's refs."""
    root = box.root / "served"
    box.env.update(
        {f"GIT_{who}_{what}": "t@corp.test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    )
    box.host(
        "sh",
        "-ec",
        f"""
        git init -qb main {root}/seed && cd {root}/seed
        git commit -qm first --allow-empty && git branch agent/old
        for name in app other; do git clone -q --bare . ../acme/$name.git; done
    """,
    )

    def handler(request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(f"git:{TOKEN}".encode()).decode():
            return 401, {"WWW-Authenticate": "Basic"}, ""
        path, _, query = request.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "git",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"], env={**box.env, **variables}, input=request.body, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().splitlines()), body

    def refs():
        return box.host(
            "git", "-C", root / "acme/app.git", "for-each-ref", "--format=%(refname) %(subject)"
        ).stdout

    return make_upstream("git.test", handler=handler), refs
