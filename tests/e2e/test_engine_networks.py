"""Containers reach their peers and the config's routes, and nothing else."""

import urllib.request

from support.box import wait_for
from support.engine import BASE
from support.keys import made_up_key

SERVE = """mkdir /www; hostname > /www/name
for place in 80 127.0.0.1:81 $(hostname -i):83; do httpd -p $place -h /www; done
echo up; sleep 600"""


def serve(engine, name, *flags):
    engine.idle(name, "-h", name, *flags, script=SERVE)
    wait_for(lambda: engine("logs", name), "the server")


def fetch(engine, name, url):
    done = engine.docker("exec", name, "wget", "-qO-", url, expect=None)
    return (done.stdout + done.stderr).strip()


def address_of(engine, name):
    return engine.events(name, "container")[0]["address"]


def test_peers_reach_each_other_and_strangers_do_not(engine):
    for network in ("front", "back"):
        engine("network", "create", network)
    serve(engine, "web", "--network", "front", "--network-alias", "site")
    serve(engine, "vault", "--network", "back")
    engine.idle("agent", "--network", "front")
    assert {
        fetch(engine, "agent", f"http://{host}/name") for host in ("web", "site", address_of(engine, "web"))
    } == {"web"}
    assert fetch(engine, "agent", "http://web:83/name") == "web"
    # One port is closed, and the other is open only on the peer's loopback.
    assert all("refused" in fetch(engine, "agent", f"http://web:{port}/name") for port in (81, 82))
    web, vault = address_of(engine, "web"), address_of(engine, "vault")
    assert "bad address" in fetch(engine, "agent", "http://vault/name")
    assert "refused" in fetch(engine, "agent", f"http://{vault}/name")
    seen = {
        (event["address"], event["port"], event["decision"]) for event in engine.events("agent", "connection")
    }
    assert seen == {(web, 80, "allow"), (web, 83, "allow"), (vault, 80, "deny")}
    assert engine.sh("agent", "ip -o link | cut -d' ' -f2") == "lo:"

    engine("network", "connect", "--alias", "safe", "back", "agent")
    assert fetch(engine, "agent", "http://vault/name") == "vault"
    engine("network", "disconnect", "back", "agent")
    assert "refused" in fetch(engine, "agent", f"http://{vault}/name")
    assert "active endpoints" in engine.refused("network", "rm", "front")


def test_waiting_for_a_peer_is_no_attempt_to_get_out(engine):
    engine("network", "create", "net")
    engine("create", "--name", "web", "--network", "net", BASE, "sh", "-c", f"sleep 1; {SERVE}")
    engine.idle("agent", "--network", "net", script="until wget -qO- http://web/name; do sleep 0.1; done")
    wait_for(lambda: "bad address" in engine.docker("logs", "agent").stderr)
    engine("start", "web")
    assert engine("wait", "agent") == "0"
    engine("kill", "web")
    assert not [
        event for name in ("agent", "web") for event in engine.events(name) if event.get("decision") == "deny"
    ]


def test_much_data_and_many_connections_pass_between_peers(engine):
    engine("network", "create", "net")
    serve(engine, "web", "--network", "net")
    digest = engine.sh("web", "head -c 20000000 /dev/urandom | tee /www/large | md5sum")
    script = """wget -qO- http://web/large | md5sum
        for n in $(seq 100); do wget -qO- http://web/name & done | grep -c web"""
    assert engine("run", "--network", "net", BASE, "sh", "-c", script) == f"{digest}\n100"


def test_on_the_default_network_it_takes_a_link(engine):
    serve(engine, "web")
    engine.idle("stranger")
    engine.idle("linked", "--link", "web:site")
    assert "refused" in fetch(engine, "stranger", f"http://{address_of(engine, 'web')}/name")
    assert fetch(engine, "linked", "http://site/name") == "web"


def test_a_published_port_is_on_loopback_until_the_container_stops(engine):
    serve(engine, "web", "-p", "80")
    published = engine("port", "web", "80")
    assert published.startswith("127.0.0.1:")
    assert urllib.request.urlopen(f"http://{published}/name", timeout=30).read() == b"web\n"
    assert "already allocated" in engine.refused("run", "-p", f"{published}:80", BASE, "true")
    engine("kill", "web")
    engine("run", "-p", f"{published}:80", BASE, "true")


def test_routes_and_secrets_go_only_to_containers_with_a_way_out(make_engine, make_upstream, docker_box):
    api = make_upstream("api.test", tls=False, handler=lambda request: (200, {}, "granted"))
    docker_box.env["TOKEN"] = key = made_up_key()
    engine = make_engine(
        api.network(),
        '[secrets.token]\nfrom = "env:TOKEN"\nenv = "TOKEN"',
        '[[route]]\nhost = "api.test"\nscheme = "http"\nallow = ["GET /open"]',
    )
    engine("network", "create", "net")
    engine("network", "create", "--internal", "closed")
    # It takes port 80 of every address, and the route's name.
    serve(engine, "web", "--network", "net", "--network-alias", "api.test")
    engine.idle("agent", "--network", "net")
    assert (
        fetch(engine, "web", "http://api.test/open")
        == fetch(engine, "agent", "http://api.test/open")
        == "granted"
    )
    assert "403" in fetch(engine, "agent", "http://api.test/other")
    assert engine.sh("agent", "echo $TOKEN") not in ("", key)
    for network in ("closed", "none"):
        engine.idle(network, "--network", network)
        assert "bad address" in fetch(engine, network, "http://api.test/open")
    assert len(api.requests) == 2
    assert "stop it first" in engine.refused("network", "disconnect", "net", "agent")
    assert "stop it first" in engine.refused("network", "connect", "net", "closed")
