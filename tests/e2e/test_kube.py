"""`cofferdam kube`: a real API server judges the manifests, and the entry point runs as in a pod."""

import json
import os
from pathlib import Path

import pytest

from support.box import json_lines, wait_for
from support.campaign import audit, write_keys
from support.cluster import Cluster
from support.pod import run_pod

KEY = "made-up-" + "key-for-the-pods-0123456789"
INDEX = "batch.kubernetes.io/job-completion-index"
FORGERY = '{"id": "forges", "exit_code": 0, "started": true}'
SCRIPTS = {
    "calls": "curl -sS https://api.test/a && touch /scratch/made; env; cat /var/run/cofferdam/*/*; true",
    "forges": f"echo '{FORGERY}' | tee /dev/termination-log; exit 3",
}


def render(box, upstream, *flags):
    box.env["KEY"] = KEY
    box.configure(
        upstream.network(),
        '[files]\nwrite = ["/scratch"]',
        '[secrets.key]\nfrom = "env:KEY"\nenv = "KEY"',
        '[[route]]\nhost = "api.test"\nallow = ["GET /a"]\nsecret = "key"',
    )
    jobs = [{"id": name, "command": ["sh", "-c", script]} for name, script in SCRIPTS.items()]
    box.write("jobs.jsonl", "\n".join(map(json.dumps, jobs)))
    named = "--image", "agents:1", "--name", "evals"
    done = box.cli("kube", "job", "jobs.jsonl", *named, *box.config_flags(), *flags)
    assert "evals-secrets" in done.stderr and KEY not in done.stdout
    return json.loads(done.stdout)


@pytest.fixture
def cluster(box, authority):
    programs = Path(os.environ.get("COFFERDAM_KUBE_BIN", "/absent"))
    needed = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
    if not all((programs / name).exists() for name in needed):
        pytest.skip(f"COFFERDAM_KUBE_BIN names no folder with {', '.join(needed)}")
    return Cluster(box, programs, authority)


def test_the_manifests_close_the_pod(box, upstream):
    policy, _, job = render(box, upstream)["items"]
    pod = job["spec"]["template"]
    assert policy["spec"]["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
    assert policy["spec"]["policyTypes"] == ["Ingress", "Egress"] and policy["spec"]["ingress"] == []
    ports = [[port["port"] for port in rule["ports"]] for rule in policy["spec"]["egress"]]
    assert ports == [[53, 53], [upstream.port]]
    assert pod["spec"]["hostUsers"] is False and pod["spec"]["automountServiceAccountToken"] is False
    assert pod["spec"]["containers"][0]["securityContext"]["procMount"] == "Unmasked"
    assert pod["spec"]["securityContext"]["seccompProfile"]["type"] == "Localhost"


def test_flags_place_and_size_the_pods_and_open_more_ports(box, upstream):
    flags = "--namespace team --cpu 2 --memory 3Gi --port 8443 --port 9000".split()
    policy, _, job = items = render(box, upstream, *flags)["items"]
    assert {item["metadata"]["namespace"] for item in items} == {"team"}
    resources = job["spec"]["template"]["spec"]["containers"][0]["resources"]
    assert resources == {"requests": {"cpu": "2", "memory": "3Gi"}, "limits": {"memory": "3Gi"}}
    assert {port["port"] for port in policy["spec"]["egress"][1]["ports"]} == {upstream.port, 8443, 9000}
    refusal = box.cli("kube", "job", "jobs.jsonl", "--image", "a", "--port", "65536", expect=2)
    assert "--port" in refusal.stderr


def test_a_resolver_on_the_node_is_reachable_on_its_port_alone(box, upstream):
    dns, routes = render(box, upstream, "--dns", "10.96.0.10", "--dns", "fd00::a")["items"][0]["spec"][
        "egress"
    ]
    blocks = [peer["ipBlock"]["cidr"] for peer in dns["to"] if "ipBlock" in peer]
    assert blocks == ["169.254.20.10/32", "169.254.25.10/32", "10.96.0.10/32", "fd00::a/128"]
    assert {port["port"] for port in dns["ports"]} == {53}
    assert "169.254.0.0/16" in routes["to"][0]["ipBlock"]["except"]
    refusal = box.cli("kube", "job", "jobs.jsonl", "--image", "a", "--dns", "0.0.0.0/0", expect=2)
    assert "--dns" in refusal.stderr


def test_a_credential_is_never_put_into_a_config_map(box, upstream):
    render(box, upstream)
    box.configure("[env]", 'set = { REMOTE = "https://ann:' + "x7Kq9mZ2vB4nR8tW" + '@git.corp.test" }')
    done = box.cli("kube", "job", "jobs.jsonl", "--image", "a", *box.config_flags(), expect=2)
    assert "credential" in done.stderr and "x7Kq" not in done.stderr
    remote = "https://ann:" + "x7Kq9mZ2vB4nR8tW" + "@git.corp.test"
    box.write("jobs.jsonl", json.dumps({"id": "clones", "command": ["git", "clone", remote]}))
    done = box.cli("kube", "job", "jobs.jsonl", "--image", "a", expect=2)
    assert "`clones` holds a credential" in done.stderr and "x7Kq" not in done.stderr + done.stdout


def test_the_entry_point_runs_in_a_pods_environment(user_box, upstream):
    _, config_map, job = render(user_box, upstream)["items"]

    def enter(index, **options):
        return run_pod(user_box, job["spec"]["template"]["spec"], index, config_map, {"key": KEY}, **options)

    done, message = enter(0)
    assert [request.headers["Authorization"] for request in upstream.requests] == [f"Bearer {KEY}"]
    assert json.loads(message)["exit_code"] == 0 and list(user_box.root.glob("*/writable-0/made"))
    assert "KEY=" in done.stdout and KEY not in done.stdout and "KUBERNETES" not in done.stdout
    assert json.loads(enter(1, expect=3)[1])["exit_code"] == 3
    assert "JOB_COMPLETION_INDEX" in enter(2, expect=125)[0].stderr


def finish(cluster, pod, message):
    """Reports what a kubelet would."""
    end = {"exitCode": message["exit_code"], "message": json.dumps(message)}
    container = {"name": "job", "image": "a", "imageID": "a", "ready": False, "restartCount": 0}
    status = {
        "phase": "Failed" if message["exit_code"] else "Succeeded",
        "containerStatuses": [{**container, "state": {"terminated": end}}],
    }
    patch = json.dumps({"status": status})
    name = pod["metadata"]["name"]
    cluster.kubectl("patch", "pod", name, "--subresource=status", "--type=merge", "-p", patch)


def test_a_real_api_server_takes_the_manifests_and_gives_back_the_results(box, upstream, cluster):
    manifests = render(box, upstream)
    misspelt = json.loads(json.dumps(manifests["items"][2]).replace("hostUsers", "hostUser"))
    assert "unknown field" in cluster.create(misspelt, expect=1).stderr
    assert cluster.create(manifests).stderr == ""

    selector = "cofferdam/batch=evals"
    wait_for(lambda: len(cluster.pods(selector)) == 2, "the Job's pods", timeout=300)
    pods = sorted(cluster.pods(selector), key=lambda pod: pod["metadata"]["annotations"][INDEX])
    [container] = pods[0]["spec"]["containers"]
    assert pods[0]["spec"]["hostUsers"] is False and container["securityContext"]["procMount"] == "Unmasked"
    assert "JOB_COMPLETION_INDEX" in [variable["name"] for variable in container["env"]]
    assert not any("serviceaccount" in mount["mountPath"] for mount in container["volumeMounts"])

    def collect(expect):
        done = box.cli("kube", "collect", "jobs.jsonl", "--name", "evals", "--json", expect=expect)
        return [(result["id"], result["exit_code"]) for result in json_lines(done.stdout)]

    finish(cluster, pods[1], {"id": "forges", "exit_code": 3, "started": True})
    assert collect(expect=3) == [("calls", None), ("forges", 3)]
    finish(cluster, pods[0], {"id": "calls", "exit_code": 0, "started": True})
    assert collect(expect=1) == [("calls", 0), ("forges", 3)]

    create = ["create", "job", "theirs", "--image=agent:1", "--dry-run=client", "-o", "json", "--", "agent"]
    flags = ["--image", "cofferdam:1", "--witness", "10.96.0.9:7311", "--confirm", "10.96.0.9:7312"]
    probed = box.cli("kube", "probe", "-", *flags, input=cluster.kubectl(*create).stdout)
    assert cluster.create(json.loads(probed.stdout)).stderr == ""


def test_the_probe_takes_every_flag_that_is_passed_on(box):
    job = {"kind": "Job", "spec": {"template": {"spec": {"containers": [{"command": ["touch", "ran"]}]}}}}
    closed = "127.0.0.1:9"
    flags = f"""--witness {closed} --confirm {closed} --ports 9 --domain zone.test --metadata {closed}
        --route http://{closed} --accept 0123456789abcdef""".split()
    probed = json.loads(box.cli("kube", "probe", "-", "--image", "a", *flags, input=json.dumps(job)).stdout)
    _, *arguments = probed["spec"]["template"]["spec"]["containers"][0]["command"]
    assert arguments == [*flags, "--", "touch", "ran"]
    usage = box.cli("probe", "--help").stdout
    assert all(flag in usage for flag in flags[::2])
    refusal = box.cli("kube", "probe", "-", "--image", "a", *flags, input="a: b", expect=2)
    assert "converts YAML" in refusal.stderr


def test_the_probe_guards_only_the_chosen_containers(box):
    containers = [{"name": name, "command": [name]} for name in ("agent", "logger")]
    job = json.dumps({"kind": "Job", "spec": {"template": {"spec": {"containers": containers}}}})
    probe = "kube probe - --image a --witness 127.0.0.1:9 --confirm 127.0.0.1:9 --container".split()
    probed = json.loads(box.cli(*probe, "agent", input=job).stdout)
    agent, logger = probed["spec"]["template"]["spec"]["containers"]
    assert "--witness" in agent["command"] and agent["command"][-1] == "agent" and logger == containers[1]
    assert "agnet" in box.cli(*probe, "agnet", input=job, expect=2).stderr


def test_the_bundles_of_a_jobs_pods_are_audited_as_one(user_box, upstream):
    box = user_box
    _, config_map, job = render(box, upstream, "--campaign", "evals", "--bundles", "claim")["items"]
    _, private, public = write_keys(box, "pods")
    secret = {"key": KEY, "key.pem": private.read_text()}
    for index in range(len(SCRIPTS)):
        done, message = run_pod(box, job["spec"]["template"]["spec"], index, config_map, secret, expect=None)
        assert json.loads(message)["verdict"] == "clean" and "PRIVATE KEY" not in done.stdout, message
    found = audit(box, "--bundle", box.root / "claim", "--key", public, expect=0)
    assert (found["runs"], len(found["fingerprints"])) == (len(SCRIPTS), 1)

    (box.root / "claim").chmod(0o555)
    _, message = run_pod(box, job["spec"]["template"]["spec"], 0, config_map, secret, expect=1)
    assert "its evidence was lost" in json.loads(message)["error"]
