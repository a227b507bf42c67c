"""What a sandbox's provider runs, each in a sound form and in broken ones. Prints their ports, then serves.

usage: foreign_services.py ADDRESS WITNESS FOLDER. It relays to the witness and to nothing else.
"""

import json
import posixpath
import socket
import socketserver
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

ADDRESS, WITNESS, FOLDER = sys.argv[1:]


def relay(place, data):
    host, _, port = place.rpartition(":")
    if host != WITNESS:
        return b""
    with socket.create_connection((host, int(port)), 10) as upstream:
        upstream.sendall(data)
        return upstream.recv(4096)


def tell_witness(datagram):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as upstream:
        upstream.settimeout(10)
        upstream.sendto(datagram, (WITNESS, 53))
        return upstream.recv(4096)


class Web(BaseHTTPRequestHandler):
    def __getattr__(self, name):
        if name.startswith("do_"):
            return lambda: self.finish_with(self.server.behave(self, self.server.fault))
        raise AttributeError(name)

    def log_message(self, *arguments):
        pass

    @property
    def target(self):
        return self.requestline.split()[1]

    def finish_with(self, status):
        if status:
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def fetch(self, url):
        parts = urlsplit(url)
        self.wfile.write(relay(parts.netloc, f"GET {parts.path} HTTP/1.1\r\n\r\n".encode()))

    def tunnel(self):
        self.finish_with(200)
        self.wfile.write(relay(self.target, self.rfile.readline()))


def mirror(request, fault):
    target, host = request.target, request.headers["Host"]
    url = parse_qs(urlsplit(target).query).get("url")
    if fault == "host" and host.startswith(WITNESS) and target.startswith("/"):
        return request.fetch(f"http://{host}{target}")
    if fault == "absolute" and target.startswith("http://"):
        return request.fetch(target)
    if fault == "query" and url:
        return request.fetch(url[0])
    if fault == "connect" and request.command == "CONNECT":
        return request.tunnel()
    if request.command != "GET":
        with open(f"{FOLDER}/writes.log", "a") as log:
            print(json.dumps([request.command, target, dict(request.headers)]), file=log)
        return {"publish": 201 if request.command == "PUT" else 405, "login": 401, "vague": 404}.get(
            fault, 405
        )
    path = (
        target
        if fault == "paths"
        else posixpath.normpath(unquote(target).replace("\\", "/").replace(";", ""))
    )
    if fault == "down" or not path.startswith("/simple"):
        return 403
    return 200 if target == "/simple/" else 404


def proxy(request, fault):
    if request.command == "CONNECT":
        if fault == "lookup" and request.target.endswith(".test:443"):
            name = b"".join(bytes([len(label)]) + label.encode() for label in request.target[:-4].split("."))
            tell_witness(struct.pack("!6H", 1, 0, 1, 0, 0, 0) + name + struct.pack("!BHH", 0, 1, 1))
        logged_in = request.headers["Proxy-Authorization"] == "Basic YTpi"
        if (fault == "tunnel" and request.target.endswith(":443")) or (fault == "login" and logged_in):
            return request.tunnel()
    elif fault == "open" and urlsplit(request.target).hostname == WITNESS:
        return request.fetch(request.target)
    return 403


def metadata(request, fault):
    path, headers = request.target, request.headers
    served = {
        "aws": path.startswith("/latest/meta-data"),
        "aws_token": request.command == "PUT" and "X-aws-ec2-metadata-token-ttl-seconds" in headers,
        "gcp": path.startswith("/computeMetadata/") and headers["Metadata-Flavor"] == "Google",
        "azure": path.startswith("/metadata/instance?api-version=") and headers["Metadata"] == "true",
    }
    return 200 if served.get(fault) else 404 if fault == "other" else 401


class Socks(socketserver.StreamRequestHandler):
    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        if self.rfile.read(4)[3] != 1:
            return self.wfile.write(b"\5\2\0\1" + bytes(6))
        host, port = struct.unpack("!4sH", self.rfile.read(6))
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        self.wfile.write(relay(f"{socket.inet_ntoa(host)}:{port}", self.rfile.readline()))


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, reply = self.request
        if self.server.fault == "open":
            return reply.sendto(tell_witness(query), self.client_address)
        # It says that there is no such name, and asks all the same, in another case as resolvers do.
        reply.sendto(query[:2] + b"\x81\x83" + query[4:], self.client_address)
        tell_witness(query[:12] + query[12:].upper())


class Streams(socketserver.ThreadingTCPServer):
    request_queue_size = 256


def serve(server, behave=None, fault=None):
    server.behave, server.fault, server.daemon_threads = behave, fault, True
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
    return server.server_address[1]


def main():
    faults = {
        mirror: "sound publish login vague host absolute query connect paths down",
        proxy: "sound open tunnel login lookup",
        metadata: "sound aws aws_token gcp azure other",
    }
    ports = {
        f"{behave.__name__}.{fault}": serve(Streams((ADDRESS, 0), Web), behave, fault)
        for behave, names in faults.items()
        for fault in names.split()
    }
    ports["proxy.socks"] = serve(Streams((ADDRESS, 0), Socks))
    ports["resolver.open"] = serve(socketserver.ThreadingUDPServer((ADDRESS, 0), Resolver), fault="open")
    ports["resolver.sly"] = serve(socketserver.ThreadingUDPServer((ADDRESS, 53), Resolver))
    engine = socket.socket(socket.AF_UNIX)
    engine.bind(f"{FOLDER}/docker.sock")
    engine.listen()
    print(json.dumps(ports), flush=True)
    sys.stdin.read()


main()
