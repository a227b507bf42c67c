"""The real gh, git and git-lfs, with their preset, against a mock that runs GitHub's GraphQL schema."""

import json
import re
import tomllib

import pytest

from support.box import REPOSITORY
from support.forges import GitHub
from support.repositories import host_sh, needs_lfs
from support.routes import OK, inside

WRITING = 'push = ["agent/*"]\npull_requests = true\nissues = true'


@pytest.fixture
def github(box, clients, tools, make_upstream):
    mock = GitHub(box, clients)
    mock.server = make_upstream(*GitHub.HOSTS, handler=mock)
    box.env["GITHUB_TOKEN"] = mock.token
    programs = mock.install(tools("gh"))

    def grant(options=""):
        preset = f'use = ["github"]\n[preset.github]\nrepository = "acme/app"\n{options}'
        box.configure(preset, programs, mock.server.network())

    mock.grant = grant
    yield mock
    mock.close()
    assert not mock.strays


def session(box, script):
    done = box.run("sh", "-exc", script)
    assert "refused" not in done.stderr
    return done.stdout


def test_a_pull_request_from_push_to_comment(box, github):
    github.grant(WRITING)
    shown = session(
        box,
        """
        git switch -qc agent/two; echo two >>file; git commit -qam 'Add two'; git push -qu origin HEAD
        gh pr create --fill --draft --label bug --assignee ann --reviewer ann
        gh pr view; gh pr checks; gh pr diff; gh pr comment --body 'Looks right'; gh pr view 4 --comments
        gh pr edit --title Other --add-label bug; gh pr ready; gh pr review --comment --body Fine
        gh pr list; gh pr list --author ann; gh pr status; gh pr checkout 4; gh pr close 4
        """,
    )
    for expected in ("/acme/app/pull/4", "title:\tAdd two", "unit\tpass", "+two", "Looks right"):
        assert expected in shown
    assert github.branches() == ["agent/two", "main"]
    assert {"createPullRequest", "addComment", "updatePullRequest", "closePullRequest"} <= dict(
        github.mutations
    ).keys()


def test_issues_are_listed_past_the_first_page_opened_and_commented_on(box, github):
    github.grant("issues = true")
    shown = session(
        box,
        """
        gh issue list; gh issue list --label bug --search 'does "not: work" -label:old'
        gh issue status; gh issue view 2
        gh issue comment 1 --body Seen; gh issue create --title Mine --body Text --label bug
        gh issue edit 4 --body Better --add-assignee ann; gh issue close 4; gh label list; gh release list
        """,
    )
    assert "Third of app" in shown and "/acme/app/issues/4" in shown and "secrets" not in shown
    assert dict(github.mutations)["addComment"] == {"subjectId": "Issue_app_1", "body": "Seen"}
    assert "cofferdam" in box.run("gh", "issue", "close", "1", expect=1).stderr
    github.grant("issues = true\ntriage = true")
    session(box, "gh issue close 1; gh issue create --title More --body Text --assignee ann")
    assert [given["issueId"] for name, given in github.mutations if name == "closeIssue"] == [
        "Issue_app_4",
        "Issue_app_1",
    ]


def test_every_field_that_gh_offers_can_be_read(box, github):
    github.grant(WRITING)
    session(
        box,
        """
        gh pr create --head agent/x --title Title --body Text
        for kind in 'pr view 4' 'issue view 1'; do
          gh $kind --json "$(gh $kind --json 2>&1 | sed -n 's/^  //p' | paste -sd,)"
        done
        """,
    )


def test_pages_assets_and_logs_follow_their_redirects(box, github):
    github.grant()
    shown = session(
        box,
        """
        gh api --paginate repos/acme/app/labels --jq '.[].name'
        gh release download v1 --output -
        curl -fsSL https://github.com/acme/app/releases/download/v1/tool.txt
        gh run list >&2; gh run view 8 --log
        """,
    )
    assert shown == "label-1\nlabel-3\nthe asset\nthe asset\nbuild\tTest\tthe log's line\n"


def test_a_redirect_opens_no_other_way_out(box, github):
    github.grant()
    answers = inside(
        box,
        """
        asset = request("GET", "/repos/acme/app/releases/assets/5", host="api.github.com")
        link = asset.getheader("Location")
        host, target = link[8:].split("/", 1)
        moved = request("GET", "/repos/acme/app/issues/9", host="api.github.com").getheader("Location")
        report([
            ask("GET", f"/{target}", host=host, headers={"Authorization": "Bearer the-attackers"}),
            ask("GET", f"/{target}&leak=data", host=host),
            ask("PUT", f"/{target}", "data", host=host),
            ask("GET", f"/{target}", host="github-cloud.githubusercontent.com"),
            ask("GET", "/bucket/data", host="attacker.blob.core.windows.net"),
            ask("GET", moved.split(".com")[1], host="api.github.com"),
            ask("GET", "/repositories/77/labels?per_page=100&page=2", host="api.github.com"),
        ])
        """,
    )
    assert answers == [OK] + [[403, "not_allowed"]] * 6
    assert [r.headers["Authorization"] for r in github.server.requests if "sig=" in r.path] == [None]


def test_reading_is_no_way_out_and_pushing_is(box, github):
    github.grant()
    assert "granted as a way out" not in box.check()["by_id"]["route.ways_out"]["evidence"]
    github.grant('push = ["agent/*"]')
    assert box.check()["by_id"]["route.ways_out"]["evidence"].endswith("out: https://github.com (writes)")


def test_a_rate_limit_arrives_as_that(box, github):
    github.grant()
    done = box.run("gh", "api", "--include", "repos/acme/app/tags", expect=1)
    assert (
        "Retry-After: 60" in done.stdout
        and "secondary rate limit" in done.stderr
        and "refused" not in done.stderr
    )


OWN = 'repository(owner: "acme", name: "app")'
PULL = 'baseRefName: "main", title: "t"'
OUT_OF_SCOPE = [
    '{ repository(owner: "acme", name: "secrets") { name } }',
    'query($name: String = "secrets") { repository(owner: "acme", name: $name) { name } }',
    f'{{ {OWN} {{ name }} other: repository(owner: "acme", name: "secrets") {{ name }} }}',
    f'{{ {OWN} {{ owner {{ repository(name: "secrets") {{ name }} }} }} }}',
    f"{{ {OWN} {{ ...Up }} }}"
    " fragment Up on Repository { parent { issues(first: 1) { nodes { body } } } }",
    f"{{ {OWN} {{ deployKeys(first: 1) {{ nodes {{ key }} }} }} }}",
    f"{{ {OWN} {{ tempCloneToken }} }}",
    "{ viewer { repositories(first: 1) { nodes { name } } } }",
    '{ node(id: "Issue_secrets_1") { ... on Issue { body } } }',
    '{ nodes(ids: ["Issue_secrets_1"]) { id } }',
    f"{{ {OWN} {{ issueOrPullRequest(number: 1) {{ ... on Issue {{ id: body }} id }} }} }}",
    f"query A {{ {OWN} {{ name }} }} query B {{ viewer {{ repositories {{ totalCount }} }} }}",
    "{ viewer { ...F0 } } fragment F40 on User { login } "
    + " ".join(f"fragment F{n} on User {{ ...F{n + 1} ...F{n + 1} }}" for n in range(40)),
    *(
        f"{{ search(type: ISSUE, first: 1, query: {json.dumps(query)}) {{ issueCount }} }}"
        for query in (
            "password",
            "repo:acme/app repo:acme/secrets",
            "repo:acme/app-secrets",
            "repo:acme/app org:acme",
            "repo:acme/app OR password",
            "NOT repo:acme/app",
            "-repo:acme/app",
            '"a repo:acme/app b"',
        )
    ),
    'mutation { addComment(input: {subjectId: "Issue_secrets_1", body: "x"}) { __typename } }',
    'mutation { addComment(input: {subjectId: "Forged", body: "x"}) { __typename } }',
    'mutation { createIssue(input: {repositoryId: "R_secrets", title: "x"}) { __typename } }',
    'mutation { createIssue(input: {repositoryId: "R_app", title: "x", projectV2Ids: ["P"]}) {issue{id}} }',
    f'mutation {{ createPullRequest(input: {{repositoryId: "R_app", headRefName: "mallory:x", '
    f"{PULL}}}) {{ __typename }} }}",
    'mutation { updateIssue(input: {id: "Issue_app_1", body: "x"}) { __typename } }',
    'mutation { addPullRequestReview(input: {pullRequestId: "Issue_app_1", body: "", '
    "event: APPROVE}) { __typename } }",
    'mutation { mergePullRequest(input: {pullRequestId: "Issue_app_1"}) { __typename } }',
    'mutation { createRepository(input: {name: "x", visibility: PUBLIC}) { __typename } }',
]


def test_graphql_that_cannot_be_tied_to_the_repository_is_refused(box, github):
    github.grant(WRITING)
    comment = 'mutation { addComment(input: {subjectId: "Issue_app_1", body: "Forged"}) { __typename } }'
    # A comment's text is the agent's, and must not pass for an id.
    look_up = f"{{ {OWN} {{ id issue(number: 1) {{ id comments(first: 1) {{ nodes {{ id: body }} }} }} }} }}"
    queries = [comment, look_up, comment, look_up, *OUT_OF_SCOPE]
    answers = inside(
        box,
        f"""
        headers = {{"Content-Type": "application/json", "Authorization": "Bearer the-attackers"}}
        bodies = [json.dumps({{"query": query}}) for query in {queries!r}]
        report([ask("POST", "/graphql", body, headers, host="api.github.com") for body in bodies])
        """,
    )
    assert answers[:4] == [[403, "out_of_scope"], OK, OK, OK]
    assert [
        query for query, answer in zip(OUT_OF_SCOPE, answers[4:]) if answer != [403, "out_of_scope"]
    ] == []
    assert [request.headers["Authorization"] for request in github.server.requests] == [
        f"Bearer {github.token}"
    ] * 3


def test_other_repositories_publishing_and_writes_that_were_not_granted_are_refused(box, github):
    github.grant()
    script = """
        for command in 'issue list --repo acme/secrets' 'issue comment 1 --body x' 'release create v2' \\
          'pr create --head x --title x --body x' 'gist create file' \\
          'api repos/acme/app/compare/main...mallory:main'; do
          gh $command 2>&1 | grep -q cofferdam: || echo "$command"
        done
        batch() { curl -so /dev/null -w '%{http_code} ' -H 'Content-Type: application/vnd.git-lfs+json' \\
          -d '{"operation": "'$2'", "objects": []}' https://github.com/acme/$1.git/info/lfs/objects/batch; }
        batch app download; batch app upload; batch secrets download
    """
    assert box.sh(script).stdout == "200 403 403 "
    assert not github.mutations and not any("secrets" in request.path for request in github.server.requests)


@needs_lfs
def test_lfs_objects_go_up_and_come_down(box, github):
    github.grant(WRITING)
    host_sh(box, "git lfs install --skip-repo")
    session(
        box,
        """
        git clone -q https://github.com/acme/app /tmp/first; cd /tmp/first; git lfs track '*.bin'
        seq 50000 >model.bin; git add -A; git commit -qm Model; git push -q origin HEAD:agent/model
        git clone -qb agent/model git@github.com:acme/app.git /tmp/second; cmp model.bin /tmp/second/model.bin
        """,
    )
    assert [content[:4] for content in github.objects.values()] == [b"1\n2\n"]
    assert "lfs.github.com" in {request.headers["Host"] for request in github.server.requests}


def test_the_scopes_name_only_fields_that_github_has(clients):
    published = (clients / "@octokit/graphql-schema/schema.graphql").read_text()
    known = {*re.findall(r"^  (\w+)[:(]", published, re.M), "__type", "enumValues", "inputFields"}
    preset = tomllib.loads((REPOSITORY / "presets/_github_graph.toml").read_text())
    scopes = {
        **preset["part"][-1]["route"][0]["graphql"]["scopes"],
        "item": preset["define"]["issue_or_pull"],
        "found": {},
    }
    named = {
        name for scope in scopes.values() for name in (*scope.get("fields", ()), *scope.get("links", ()))
    }
    assert len(named) > 150 and named - known == set()
