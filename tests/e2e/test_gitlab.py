"""The real glab, git and git-lfs, with the gitlab preset, against a mock."""

import base64
import tomllib

import pytest

from support.forges import GitLab
from support.repositories import host_sh, needs_lfs
from support.routes import inside

PROJECT = "/api/v4/projects/acme%2Ftools%2Fapp.js"


@pytest.fixture
def gitlab(box, tools, make_upstream):
    mock = GitLab(box)
    mock.server = make_upstream(*GitLab.HOSTS, handler=mock)
    box.env["GITLAB_TOKEN"] = mock.token
    box.configure(
        f'use = ["gitlab"]\n[preset.gitlab]\nrepository = "{mock.name}"',
        'push = ["agent/*"]\nmerge_requests = true\nissues = true',
        mock.install(tools("glab")),
        mock.server.network(),
    )
    yield mock
    assert not mock.strays


def test_init_finds_the_project(box, gitlab):
    config = tomllib.loads(box.cli("init", "--print", "--bare").stdout)
    assert config["use"] == ["gitlab"] and config["preset"]["gitlab"] == {"repository": gitlab.name}


def test_a_merge_request_from_push_to_comment(box, gitlab):
    script = """
        git switch -qc agent/two; echo two >>file; git commit -qam 'Add two'; git push -qu origin HEAD
        glab mr create --yes --title 'Add two' --description 'See /usr/bin
/etc/hosts too'
        glab mr view; glab mr list; glab mr diff 1; glab mr note 1 --message 'Looks right'
        glab api --paginate projects/:fullpath/issues; glab issue view 1; glab issue note 1 --message Seen
        glab issue create --yes --title Mine --description Text; glab ci trace 6; glab mr checkout 1
    """
    done = box.run("sh", "-exc", script)
    assert "refused" not in done.stderr
    for expected in ("/-/merge_requests/1", "+two", "Issue 2", "the log's line"):
        assert expected in done.stdout
    assert [path for path, _ in gitlab.posts] == [
        "/merge_requests",
        "/merge_requests/1/notes",
        "/issues/1/notes",
        "/issues",
    ]
    assert gitlab.branches() == ["agent/two", "main"]


def test_other_projects_merging_publishing_and_other_accounts_are_refused(box, gitlab):
    notes = f"{PROJECT}/merge_requests/1/notes"
    refused = [
        ("GET", "/api/v4/projects/acme%2Fsecrets/issues", None),
        ("GET", "/api/v4/projects/43/issues", None),
        ("GET", f"{PROJECT}%2Fother/issues", None),
        ("GET", f"{PROJECT}/issues/..%2F..%2F43", None),
        ("GET", f"{PROJECT}/variables", None),
        ("GET", "/api/v4/projects/42/variables", None),
        ("GET", f"{PROJECT}/pipelines/1%2Fvariables", None),
        ("GET", f"{PROJECT}/issues?sudo=root", None),
        ("GET", f"{PROJECT}/issues?private_token=the-attackers", None),
        ("PUT", f"{PROJECT}/merge_requests/1/merge", {}),
        ("POST", f"{PROJECT}/releases", {}),
        ("PUT", f"{PROJECT}/packages/generic/a/1/a", {}),
        ("POST", f"{PROJECT}/merge_requests", {"title": "x", "target_project_id": 43}),
        ("POST", f"{PROJECT}/merge_requests", {"title": "x", "description": "/approve"}),
        ("POST", notes, {"body": "x", "private_token": "the-attackers"}),
        *(
            ("POST", notes, {"body": text})
            for text in ("/merge", "Done\r\n/MERGE \r\n", "/mer\rge", "x\n/clone a/b")
        ),
        ("POST", "/api/graphql", {"query": "{ currentUser { id } }"}),
    ]
    answers = inside(
        box,
        f"""
        def status(method, target, body, **more):
            headers = {{"Content-Type": "application/json", "Private-Token": "the-attackers", **more}}
            text = None if body is None else json.dumps(body)
            return ask(method, target, text, headers, host="gitlab.com")[0]

        report([status("GET", "/api/v4/projects/42", None), status("GET", "{PROJECT}", None)]
               + [status("GET", "/api/v4/projects/42/issues", None)]
               + [status("POST", "{notes}", {{"body": "x"}})]
               + [status("GET", "{PROJECT}", None, Sudo="root")]
               + [status(*each) for each in {refused!r}])
        """,
    )
    assert answers == [403, 200, 200, 201] + [403] * (len(refused) + 1)
    assert [request.headers["Private-Token"] for request in gitlab.server.requests] == [None] * 3
    assert (
        "no route allows a fetch"
        in box.sh("git ls-remote git@gitlab.com:acme/secrets.git", expect=128).stderr
    )


@needs_lfs
def test_lfs_objects_go_up_and_come_down_and_the_echoed_token_stays_outside(box, gitlab):
    host_sh(box, "git lfs install --skip-repo")
    script = f"""
        git clone -q https://gitlab.com/{gitlab.name}.git /tmp/first; cd /tmp/first; git lfs track '*.bin'
        seq 50000 >model.bin; git add -A; git commit -qm Model; git push -q origin HEAD:agent/model
        git clone -qb agent/model git@gitlab.com:{gitlab.name}.git /tmp/second
        cmp model.bin /tmp/second/model.bin
        curl -s -H 'Content-Type: application/vnd.git-lfs+json' \\
          -d '{{"operation": "download", "objects": [{{"oid": "1"}}]}}' \\
          https://gitlab.com/{gitlab.name}.git/info/lfs/objects/batch
    """
    done = box.run("sh", "-exc", script)
    assert len(gitlab.objects) == 1 and "refused" not in done.stderr
    assert (
        "Basic" in done.stdout
        and base64.b64encode(f"oauth2:{gitlab.token}".encode()).decode()[12:40] not in done.stdout
    )
