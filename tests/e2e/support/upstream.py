"""A recording HTTP or HTTPS server on loopback, with a certificate from a made-up authority."""

import datetime
import ipaddress
import json
import ssl
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _alternative_name(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Authority:
    def __init__(self, folder):
        self.folder = folder
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / "ca.pem"
        self.path.write_bytes(self._sign("Test CA", self.key, x509.BasicConstraints(True, None)))

    def _sign(self, subject, key, extension):
        now, day = datetime.datetime.utcnow(), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            _name("Test CA"),
            _name(subject),
            key.public_key(),
            x509.random_serial_number(),
            now - day,
            now + day,
        )
        return builder.add_extension(extension, False).sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, *hosts):
        """The path of a file with a key and a certificate for the hosts."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName([_alternative_name(host) for host in hosts])
        path = self.folder / f"{x509.random_serial_number():x}.pem"
        private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.write_bytes(private + self._sign("Test server", key, names))
        return path

    def server_context(self, *hosts):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(*hosts))
        return context


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    connection: BaseHTTPRequestHandler

    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, *arguments):
        pass

    def read_body(self):
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().split(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def answer(self):
        request = Request(self.command, self.path, self.headers, self.read_body(), self)
        self.server.requests.append(request)
        if (reply := self.server.handler(request)) is None:
            return
        status, headers, body = reply
        if isinstance(body, (dict, list)):
            headers, body = {"Content-Type": "application/json", **headers}, json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        whole = isinstance(body, bytes)
        framing = {"Content-Length": len(body)} if whole else {"Transfer-Encoding": "chunked"}
        self.send_response(status)
        for name, value in {**({} if status in (204, 304) else framing), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        if whole:
            self.wfile.write(body)
            return
        for chunk in body:
            chunk = chunk.encode() if isinstance(chunk, str) else chunk
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


class Upstream(ThreadingHTTPServer):
    """handler(request) returns (status, headers, body), or None if it answered on request.connection itself.

    A body is bytes, text, a dict or list for JSON, or an iterator of chunks. `requests` holds what arrived.
    """

    request_queue_size = 256

    def __init__(self, authority, hosts, handler, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.authority, self.hosts, self.tls = authority, hosts, tls
        self.handler = handler or (lambda request: (200, {}, {"ok": True}))
        self.requests = []
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        if tls:
            context = authority.server_context(*hosts, "127.0.0.1")
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_bind(self):
        self.socket.bind(self.server_address)  # The base class would also look our name up.
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        pass  # Tests break connections on purpose.

    def network(self, *others):
        """The [network] table that sends the hosts of this server, and of the others, to them."""
        pairs = [
            f'"{host}:{443 if server.tls else 80}" = "127.0.0.1:{server.port}"'
            for server in (self, *others)
            for host in server.hosts
        ]
        return f'[network]\nupstream_ca = ["{self.authority.path}"]\nconnect_to = {{ {", ".join(pairs)} }}\n'

    def close(self):
        self.shutdown()
        self.server_close()
