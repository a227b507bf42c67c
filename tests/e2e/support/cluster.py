"""A real Kubernetes control plane on loopback. It has no node, so its pods never start."""

import json
import socket
import subprocess

from .box import wait_for


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [taken.getsockname()[1] for taken in sockets]
    for taken in sockets:
        taken.close()
    return ports


class Cluster:
    """etcd, kube-apiserver and the Job controller. They are killed with the box."""

    def __init__(self, box, programs, authority):
        self.box, self.programs = box, programs
        store, peers, api = (f"127.0.0.1:{port}" for port in free_ports(3))
        pem = authority.issue("127.0.0.1")
        tokens = box.write(box.root / "tokens.csv", "made-up,admin,admin,system:masters\n")
        reach = {"server": f"https://{api}", "certificate-authority": str(authority.path)}
        settings = {
            "clusters": [{"name": "c", "cluster": reach}],
            "users": [{"name": "u", "user": {"token": "made-up"}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        kubeconfig = box.write(box.root / "kubeconfig", json.dumps(settings))
        box.env.update(KUBECONFIG=str(kubeconfig), PATH=f"{box.env['PATH']}:{programs}")

        self.start(
            "etcd",
            data_dir=box.root / "etcd",
            unsafe_no_fsync="true",
            listen_client_urls=f"http://{store}",
            advertise_client_urls=f"http://{store}",
            listen_peer_urls=f"http://{peers}",
        )
        self.start(
            "kube-apiserver",
            etcd_servers=f"http://{store}",
            bind_address="127.0.0.1",
            secure_port=api.split(":")[1],
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            tls_cert_file=pem,
            tls_private_key_file=pem,
            token_auth_file=tokens,
            service_account_issuer="https://cluster.test",
            service_account_key_file=pem,
            service_account_signing_key_file=pem,
            service_cluster_ip_range="10.96.0.0/24",
        )
        wait_for(self.is_ready, "the API server", timeout=300)
        controllers = {"controllers": "job,serviceaccount", "leader_elect": "false", "secure_port": 0}
        self.start("kube-controller-manager", kubeconfig=kubeconfig, **controllers)

    def start(self, name, **flags):
        words = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
        with open(self.box.root / "cluster.log", "a") as log:
            options = self.box.popen_options(stdout=log, stderr=log)
            self.box.started.append(subprocess.Popen([self.programs / name, *words], **options))

    def is_ready(self):
        log = self.box.root / "cluster.log"
        assert all(process.poll() is None for process in self.box.started), log.read_text()[-3000:]
        listening = "Serving securely" in log.read_text()
        return listening and self.kubectl("get", "--raw=/readyz", expect=None).returncode == 0

    def kubectl(self, *arguments, **options):
        return self.box.host("kubectl", *arguments, **options)

    def create(self, manifest, **options):
        return self.kubectl("create", "--validate=strict", "-f", "-", input=json.dumps(manifest), **options)

    def pods(self, selector):
        return json.loads(self.kubectl("get", "pods", "-l", selector, "-o", "json").stdout)["items"]
