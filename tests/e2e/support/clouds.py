"""Bedrock and Vertex in front of a ScriptedClaude, and AWS's own check of a signature."""

import base64
import hashlib
import json
import re
import struct
import zlib

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

SIGN_AS_S3 = ("s3", "s3-outposts", "s3-object-lambda")


def is_signed_with(key_id, key, request):
    found = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/\d+/([\w-]+)/([\w-]+)/aws4_request, "
        r"SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["Authorization"] or "",
    )
    if not found or found[1] != key_id:
        return False
    region, service, names, signature = found.groups()[1:]
    headers = {name: request.headers[name] for name in names.split(";")}
    seen = AWSRequest(
        request.method, f"https://{request.headers['Host']}{request.path}", headers, request.body
    )
    seen.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = (S3SigV4Auth if service in SIGN_AS_S3 else SigV4Auth)(Credentials(key_id, key), service, region)
    lines = signer.canonical_request(seen).split("\n")
    if service not in SIGN_AS_S3:  # These hash the body themselves, whatever the request says.
        lines[-1] = hashlib.sha256(request.body).hexdigest()
    return signer.signature(signer.string_to_sign(seen, "\n".join(lines)), seen) == signature


def _frame(event):
    """A message of AWS's event stream."""
    pairs = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    head = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in pairs.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", len(head) + len(payload) + 16, len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + payload
    return message + struct.pack(">I", zlib.crc32(message))


def bedrock(model, is_authorised):
    def handler(request):
        if not is_authorised(request):
            return 403, {}, {"message": "The request signature we calculated does not match"}
        if request.path.startswith("/inference-profiles"):
            return 200, {}, {"inferenceProfileSummaries": []}
        if not request.path.endswith("/invoke-with-response-stream"):
            return (
                200,
                {},
                {"type": "message", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}},
            )
        frames = map(_frame, model.events(request.json()))
        return 200, {"Content-Type": "application/vnd.amazon.eventstream"}, frames

    return handler


def vertex(model):
    def handler(request):
        if not request.path.endswith(":streamRawPredict"):
            return (
                200,
                {},
                {"type": "message", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}},
            )
        request.path, path = "/v1/messages", request.path
        reply = model(request)
        request.path = path
        return reply

    return handler
