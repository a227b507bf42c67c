"""The broker beside nginx as a one-worker proxy that ends TLS, adds a header and encrypts again.

Both stand before the same upstream, another nginx. The broker has rules, secret matching and the ledger on.
"""

import contextlib
import re
import resource
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from support import PROGRAM, QUICK, Scratch, descendants, memory_mib, report, scratch

ROUNDS = 1 if QUICK else 3
LOAD_TIME = "1s" if QUICK else "2s"
BULK_MIB = 128 if QUICK else 512
TRANSFER_MIB = 256 if QUICK else 2048
CONNECTIONS = 1000

NGINX = """
daemon off; master_process off; pid {name}.pid; error_log stderr error;
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 100000000; client_max_body_size 0;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;
  ssl_prefer_server_ciphers on; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
  upstream api {{ server 127.0.0.1:{upstream}; keepalive 128; keepalive_requests 100000000; }}
  server {{ listen 127.0.0.1:{port} ssl backlog=2048; {body} }}
}}
"""
# nginx would answer an upload before it had read it. Passing it on to a sink makes it wait.
UPSTREAM = """root .; location = /user {{ return 200 '{{"login": "octocat", "id": 1}}'; }}
  location = /upload {{ proxy_request_buffering off; proxy_http_version 1.1;
    proxy_pass http://127.0.0.1:{sink}; }}"""
PROXY = """location / {
  proxy_pass https://api; proxy_http_version 1.1; proxy_buffering off;
  proxy_buffer_size 64k; proxy_buffers 4 64k;
  proxy_set_header Connection ""; proxy_set_header Host api.test;
  proxy_set_header Authorization "Bearer made-up";
  proxy_ssl_protocols TLSv1.3; proxy_ssl_name api.test; proxy_ssl_verify on;
  proxy_ssl_trusted_certificate cert.pem;
}"""
CONFIG = """
[network]
upstream_ca = ["cert.pem"]
connect_to = {{ "api.test:443" = "127.0.0.1:{upstream}" }}
[secrets.api]
from = "env:API_TOKEN"
[[route]]
host = "api.test"
allow = ["GET /user", "GET /repos/acme/*/issues?state=open", "GET /bulk", "GET /huge", "PUT /upload"]
secret = "api"
"""
SINK = """
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with server.accept()[0] as connection:
        left, room = int(sys.argv[2]), bytearray(1 << 20)
        while left > 0 and (count := connection.recv_into(room)):
            left -= count
        connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
        connection.shutdown(socket.SHUT_WR)
        while connection.recv_into(room):
            pass
"""
HOLD = f"""
import socket, ssl
context = ssl.create_default_context()
held = [context.wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test")
        for _ in range({CONNECTIONS})]
for connection in held:
    connection.sendall(b"GET /user HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
for connection in held:
    assert b" 200 " in (answer := connection.recv(999)), answer
print("held", flush=True)
input()
"""

Shell = Callable[[str], str]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def started(box: Scratch, *command: str | Path, cwd: Path) -> Iterator["subprocess.Popen[str]"]:
    # The scheduler shares the cores out by session, and the broker has one of its own. So must its peer.
    process = subprocess.Popen(
        command,
        cwd=cwd,
        env=box.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def start_nginx(
    box: Scratch, stack: contextlib.ExitStack, name: str, upstream: int, port: int, body: str
) -> int:
    config = box.root / f"{name}.conf"
    config.write_text(NGINX.format(name=name, upstream=upstream, port=port, body=body))
    nginx = stack.enter_context(
        started(box, "nginx", "-e", "stderr", "-p", box.root, "-c", config, cwd=box.root)
    )
    while nginx.poll() is None:
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return nginx.pid
        time.sleep(0.02)
    sys.exit("nginx did not start")


def shell_of(process: "subprocess.Popen[str]") -> Shell:
    """Runs lines in a shell that stays, so that no start-up is measured."""

    def run(line: str) -> str:
        assert process.stdin and process.stdout
        print(f"{line}; echo; echo END", file=process.stdin, flush=True)
        output = ""
        while (text := process.stdout.readline()) not in ("END\n", ""):
            output += text
        return output

    return run


def requests_a_second(shell: Shell, url: str, flags: str) -> float:
    output = shell(f"hey -z {LOAD_TIME} -c 50 {flags} {url}/user")
    answered, total = re.search(r"\[200\]\s+(\d+)", output), re.search(r"Total:\s+([\d.]+)", output)
    if not answered or not total or "Error" in output or len(re.findall(r"\d+ responses", output)) != 1:
        sys.exit(f"some requests failed:\n{output}")
    return int(answered[1]) / float(total[1])


def mib_a_second(shell: Shell, arguments: str, mib: int) -> float:
    written = "%{http_code} %{size_download} %{size_upload} %{time_total}"
    status, down, up, seconds = shell(f"curl -sSk --http1.1 -o /dev/null -w '{written}' {arguments}").split()
    if status != "200" or max(int(down), int(up)) != mib << 20:
        sys.exit(f"the transfer failed: {status}, {down} bytes down and {up} up")
    return mib / float(seconds)


def cpu_seconds(pids: list[int]) -> float:
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def compare(
    name: str, unit: str, measure: Callable[[Shell, str], float], *sides: tuple[Shell, str, list[int]]
) -> None:
    """The client and the upstream share the proxy's cores, so its own CPU time is given too."""
    rates: list[list[float]] = [[], []]
    costs: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for side, (shell, url, pids) in enumerate(sides):
            cpu, start = cpu_seconds(pids), time.perf_counter()
            rates[side].append(measure(shell, url))
            costs[side].append(
                (cpu_seconds(pids) - cpu) / (time.perf_counter() - start) / rates[side][-1] * 1e6
            )
    ours, theirs, our_cost, their_cost = (statistics.median(values) for values in rates + costs)
    detail = f"{ours:.0f} against {theirs:.0f} {unit} a second; "
    detail += f"{our_cost:.0f} against {their_cost:.0f} µs of CPU each"
    report(f"broker: {name}, times nginx", ours / theirs, detail, at_least=1.1)


def peak_mib(pids: list[int]) -> float:
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def own_processes(run: "subprocess.Popen[str]") -> list[int]:
    return [
        pid for pid in descendants(run.pid) if Path(f"/proc/{pid}/comm").read_text().startswith("cofferdam")
    ]


def measure_memory(box: Scratch, run_inside: list[str | Path]) -> None:
    with started(box, *run_inside, "sh", cwd=box.project) as run:
        shell = shell_of(run)
        shell(f"truncate -s {TRANSFER_MIB}M /tmp/huge")
        down = mib_a_second(shell, "https://api.test/huge", TRANSFER_MIB)
        up = mib_a_second(shell, "-T /tmp/huge https://api.test/upload", TRANSFER_MIB)
        report(
            f"broker: peak MiB of all our processes, {TRANSFER_MIB} MiB each way",
            peak_mib(own_processes(run)),
            f"{down:.0f} MiB a second down, {up:.0f} up",
            at_most=100,
        )
    with started(box, *run_inside, "python3", "-c", HOLD, cwd=box.project) as run:
        if not run.stdout or run.stdout.readline() != "held\n":
            sys.exit("the connections could not be held")
        pids = own_processes(run)
        report(
            f"broker: MiB of all our processes, {CONNECTIONS} connections open",
            memory_mib(pids),
            f"after a request on each at once; the peaks add up to {peak_mib(pids):.0f}",
            at_most=100,
        )


def prepare(box: Scratch, upstream: int) -> list[str | Path]:
    """Writes the files that both sides use, and returns the start of a command that runs inside."""
    box.env["API_TOKEN"] = "ghp" + "_" + "Bench9madeUp" * 3
    box.run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-days",
        "1",
        "-subj",
        "/CN=api.test",
        "-addext",
        "subjectAltName=DNS:api.test",
        "-keyout",
        box.root / "key.pem",
        "-out",
        box.root / "cert.pem",
    )
    # Random bytes, as a compressed package is. A run of zeros would flatter the search for secrets.
    box.run("sh", "-c", f"head -c {BULK_MIB}M /dev/urandom > ../bulk; truncate -s {TRANSFER_MIB}M ../huge")
    (box.root / "config.toml").write_text(CONFIG.format(upstream=upstream))
    return [PROGRAM, "run", "--config", box.root / "config.toml", "--"]


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with scratch() as box, contextlib.ExitStack() as stack:
        upstream, proxy, sink = free_port(), free_port(), free_port()
        run_inside = prepare(box, upstream)
        stack.enter_context(
            started(box, sys.executable, "-c", SINK, str(sink), str(TRANSFER_MIB << 20), cwd=box.root)
        )
        start_nginx(box, stack, "upstream", upstream, upstream, UPSTREAM.format(sink=sink))
        nginx = start_nginx(box, stack, "proxy", upstream, proxy, PROXY)
        with started(box, *run_inside, "sh", cwd=box.project) as run, started(
            box, "sh", cwd=box.project
        ) as outside:
            shell_of(run)("true")
            sides = [
                (shell_of(run), "https://api.test", own_processes(run)),
                (shell_of(outside), f"https://127.0.0.1:{proxy}", [nginx]),
            ]
            for shell, url, _ in sides:
                shell(f"hey -n 500 -c 50 {url}/user")  # Fills the pool of upstream connections.
            compare("keep-alive", "requests", lambda shell, url: requests_a_second(shell, url, ""), *sides)
            compare(
                "new connections",
                "connections",
                lambda shell, url: requests_a_second(shell, url, "-disable-keepalive"),
                *sides,
            )
            compare("bulk", "MiB", lambda shell, url: mib_a_second(shell, f"{url}/bulk", BULK_MIB), *sides)
        measure_memory(box, run_inside)


if __name__ == "__main__":
    main()
