"""JWTs from a mock issuer, signed with another library than the one that verifies them."""

import base64
import hmac
import json
import time

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

from support.service import Service

DIGESTS = {"256": hashes.SHA256(), "384": hashes.SHA384(), "512": hashes.SHA512()}
CURVES = {"P-256": ec.SECP256R1(), "P-384": ec.SECP384R1(), "P-521": ec.SECP521R1()}


def encode(value):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def octets(number, bits):
    return number.to_bytes((bits + 7) // 8, "big")


def jwk(name, key):
    if isinstance(key, ed25519.Ed25519PrivateKey):
        raw = key.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
        return {"kid": name, "kty": "OKP", "crv": name, "x": encode(raw)}
    numbers = key.public_key().public_numbers()
    if isinstance(key, rsa.RSAPrivateKey):
        return {"kid": name, "kty": "RSA", "n": encode(octets(numbers.n, key.key_size)), "e": "AQAB"}
    x, y = (encode(octets(value, key.key_size)) for value in (numbers.x, numbers.y))
    return {"kid": name, "kty": "EC", "crv": name, "x": x, "y": y}


def sign(algorithm, key, text):
    if algorithm == "EdDSA":
        return key.sign(text)
    digest = DIGESTS[algorithm[2:]]
    if algorithm.startswith("ES"):
        pair = utils.decode_dss_signature(key.sign(text, ec.ECDSA(digest)))
        return b"".join(octets(half, key.key_size) for half in pair)
    salted = padding.PSS(padding.MGF1(digest), digest.digest_size)
    return key.sign(text, salted if algorithm.startswith("PS") else padding.PKCS1v15(), digest)


class Issuer:
    def __init__(self, make_upstream):
        self.keys = {name: ec.generate_private_key(curve) for name, curve in CURVES.items()}
        self.keys["RSA"] = rsa.generate_private_key(65537, 2048)
        self.keys["weak"] = rsa.generate_private_key(65537, 1024)
        self.keys["Ed25519"] = ed25519.Ed25519PrivateKey.generate()
        self.url = make_upstream(handler=self.answer).url

    def answer(self, request):
        if request.path == "/keys":
            return 200, {}, {"keys": [jwk(name, key) for name, key in self.keys.items()]}
        return 200, {}, {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}

    def token(self, algorithm="RS256", kid="RSA", header=None, signer=None, **claims):
        claims = {"iss": self.url, "aud": "us", "sub": "ann@corp.test", "exp": time.time() + 600, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        text = f"{encode({'alg': algorithm, 'kid': kid, **(header or {})})}.{encode(claims)}".encode()
        return f"{text.decode()}.{encode(signer(text) if signer else sign(algorithm, self.keys[kid], text))}"


@pytest.fixture
def issuer(make_upstream):
    return Issuer(make_upstream)


@pytest.fixture
def service(box, issuer, authority):
    return Service(box, "--oidc-issuer", issuer.url, "--oidc-audience", "us", "--oidc-ca", authority.path)


def test_each_algorithm_names_the_same_user(service, issuer):
    keys = {f"{scheme}{size}": "RSA" for scheme in ("RS", "PS") for size in DIGESTS}
    keys.update(ES256="P-256", ES384="P-384", ES512="P-521", EdDSA="Ed25519")
    users = {service.caller(issuer.token(*pair)).get("/v1/me")["user"] for pair in keys.items()}
    assert len(users) == 1


def test_forged_and_misdirected_tokens_are_refused(service, issuer):
    head, _, signature = issuer.token().split(".")
    stranger = rsa.generate_private_key(65537, 2048)
    public = json.dumps(jwk("RSA", issuer.keys["RSA"])).encode()
    own_key = {"jwk": jwk("RSA", stranger)}
    for token, cause in [
        (issuer.token("none", signer=lambda text: b""), "public key"),
        (issuer.token("HS256", signer=lambda text: hmac.digest(public, text, "sha256")), "public key"),
        (issuer.token(header=own_key, signer=lambda text: sign("RS256", stranger, text)), "not signed by"),
        (issuer.token("ES256", "P-256", signer=lambda text: bytes(64)), "not signed by"),
        (f"{head}.{issuer.token(sub='boss').split('.')[1]}.{signature}", "not signed by"),
        (issuer.token("PS256", signer=lambda text: b"\1"), "not signed by"),
        (issuer.token("EdDSA", "Ed25519", signer=lambda text: bytes(64)), "not signed by"),
        (issuer.token("ES256", "RSA", signer=lambda text: bytes(256)), "not signed by"),
        (issuer.token(kid="weak"), "not signed by"),
        (issuer.token(header={"crit": ["b64"]}), "extensions"),
        (issuer.token(exp=time.time() - 1), "expired"),
        (issuer.token(exp=None), "no expiry"),
        (issuer.token(nbf=time.time() + 600), "not valid yet"),
        (issuer.token(aud=["them"]), "another audience"),
        (issuer.token(iss=issuer.url + "/other"), "another issuer"),
        (issuer.token(sub=None), "no subject"),
    ]:
        assert cause in service.caller(token).get("/v1/me", expect=401)["error"]


def test_a_subject_gets_its_own_sandboxes_and_the_roles_of_its_claim(service, issuer):
    service.user("ann").create()
    for subject in ("ann", "../ann"):
        caller = service.caller(issuer.token(sub=subject, aud=["them", "us"]))
        caller.get("/v1/sandboxes/work", expect=404)
        assert caller.create()["name"].startswith("oidc-")
    caller.get("/v1/approvals", expect=403)
    approver = service.caller(issuer.token(cofferdam_roles=["approver", "staff"]))
    assert approver.get("/v1/me")["roles"] == ["approver"]


def test_an_issuer_that_fails_verification_lets_nobody_in(box, issuer):
    service = Service(box, "--oidc-issuer", issuer.url, "--oidc-audience", "us")
    assert "not trusted" in service.caller(issuer.token()).get("/v1/me", expect=503)["error"]
