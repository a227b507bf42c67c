"""Getting into the console: by link, by token, over TLS, and through an identity provider."""

import base64
import hashlib
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest

from support.credentials import made_up
from support.service import Service
from test_service_oidc import Issuer, encode


class Provider(Issuer):
    """The authorization code flow of OpenID Connect Core 3.1 with PKCE, in which the user always agrees."""

    def __init__(self, make_upstream):
        super().__init__(make_upstream)
        self.secret, self.console, self.claims, self.grants = None, None, {}, {}

    def answer(self, request):
        url = urlsplit(request.path)
        if url.path == "/authorize":
            return self.authorize(dict(parse_qsl(url.query)))
        if url.path == "/token":
            return self.redeem(request, dict(parse_qsl(request.body.decode())))
        status, headers, body = super().answer(request)
        endpoints = {
            "authorization_endpoint": f"{self.url}/authorize?tenant=1",
            "token_endpoint": f"{self.url}/token",
        }
        return status, headers, {**body, **endpoints}

    def authorize(self, asked):
        wanted = {
            "client_id": "console",
            "redirect_uri": self.console,
            "response_type": "code",
            "tenant": "1",
        }
        if not wanted.items() <= asked.items() or "openid" not in asked["scope"].split():
            return 400, {}, "this client may not ask that"
        code = made_up(20) + "/+="
        self.grants[code] = asked
        reply = {"error": "access_denied"} if self.claims is None else {"code": code}
        return 302, {"Location": f"{self.console}?{urlencode({**reply, 'state': asked['state']})}"}, ""

    def redeem(self, request, form):
        basic = "Basic " + base64.b64encode(f"console:{quote(self.secret or '', safe='')}".encode()).decode()
        if not (request.headers["Authorization"] == basic if self.secret else form["client_id"] == "console"):
            return 401, {}, {"error": "invalid_client"}
        grant = self.grants.pop(form["code"], {})
        proof = "S256", encode(hashlib.sha256(form["code_verifier"].encode()).digest()), form["redirect_uri"]
        if proof != tuple(map(grant.get, ("code_challenge_method", "code_challenge", "redirect_uri"))):
            return 400, {}, {"error": "invalid_grant"}
        claims = {"aud": "console", "nonce": grant["nonce"], "cofferdam_roles": ["operator"], **self.claims}
        return 200, {}, {"id_token": self.token(**claims), "access_token": "unused", "token_type": "Bearer"}


@pytest.fixture
def provider(make_upstream):
    return Provider(make_upstream)


def serve_with(box, provider, authority, *flags):
    pem = authority.issue("127.0.0.1")
    oidc = "--oidc-issuer", provider.url, "--oidc-audience", "us", "--oidc-ca", authority.path
    tls = "--tls-cert", pem, "--tls-key", pem
    service = Service(box, *oidc, *tls, "--oidc-client", "console", *flags, ca_file=authority.path)
    provider.console = service.url + "/"
    return service


def test_a_token_opens_a_session_that_ends_loudly(box, page):
    service = Service(box)
    boss = service.user("boss", "operator")
    page.open(service.url)
    for token, cause in ("wrong", "not valid"), ("“quoted”", "outside ASCII"):
        page.enter_token(token)
        page.shows("problem", cause)
    page.check("login")
    page.enter_token(boss.token)
    page.shows("verdict", "Nothing needs you")
    assert page.text("problem") == "" and not page.driver.get_cookies()
    session = page.script("return sessionStorage.token")
    assert boss.token not in session

    page.press("account", "Log out")
    page.shows("login", "Log in")
    page.until(lambda: service.caller(session).get("/v1/me", expect=(200, 401)).status == 401)
    page.enter_token(boss.token)
    page.shows("verdict", "Nothing needs you")
    service.caller(page.script("return sessionStorage.token")).call("DELETE", "/v1/session")
    page.shows("problem", "Your session has ended")
    assert "Nothing needs you" not in page.text("view")


def test_a_link_works_once_and_a_used_one_logs_nobody_out(box, page):
    service = Service(box, "--login-link")
    link = service.printed(r"once: (\S+)\n")
    running = box.start_run("sh", "-c", "echo; exec cat")
    running.stdout.readline()
    page.open(link)
    page.shows("runs", "exec cat")
    assert "login" not in page.driver.current_url
    service.caller(link.split("=")[1]).post("/v1/session", expect=401)

    page.open(link)
    page.shows("problem", "That link has been used", "You are still logged in")
    page.driver.switch_to.new_window("tab")
    page.open(link)
    page.shows("problem", "That link has been used")
    page.press("runs", "Stop")
    page.driver.switch_to.alert.accept()
    assert running.wait(60) != 0


@pytest.mark.parametrize("secret", [None, "made up: s3/cret"])
def test_a_login_through_the_provider_over_tls_returns_to_the_shared_address(
    box, page, provider, authority, secret
):
    provider.secret = secret
    flags = ["--oidc-secret", box.write(box.root / "secret", f"\ufeff{secret}\r\n")] if secret else []
    service = serve_with(box, provider, authority, *flags)
    service.user("bob").create()
    page.open(f"{service.url}/#/runs?owner=bob")
    page.press("login", "Log in with 127.0.0.1")
    page.shows("account", "ann@corp.test (operator)")
    page.shows("runs", "bob/work")
    assert page.driver.current_url == f"{service.url}/#/runs?owner=bob" and service.url.startswith("https:")
    page.press("runs", "Freeze")
    page.shows("runs", "frozen")


def test_a_login_that_is_not_this_tabs_or_not_for_us_is_refused(box, page, provider, authority):
    service = serve_with(box, provider, authority)
    foreign = service.caller().get("/login?begin=true")
    page.open(foreign["url"])
    page.shows("problem", "this tab did not begin that login")
    [code] = provider.grants
    stolen = urlencode({"code": code, "verifier": "guessed"})
    assert "invalid_grant" in service.caller().post(f"/login?{stolen}", expect=403)["error"]

    for provider.claims, cause in [
        (None, "access_denied"),
        ({"nonce": "replayed"}, "of another login"),
        ({"aud": "us"}, "another audience"),
    ]:
        page.press("login", "Log in with 127.0.0.1")
        page.shows("problem", cause)
    assert page.script("return sessionStorage.token") is None
    guesses = (service.caller().post(f"/login?{stolen}", expect=(403, 429)).status for _ in range(300))
    assert 429 in guesses


def test_another_site_can_neither_act_nor_frame_nor_rebind(box, page, make_upstream):
    service = Service(box)
    ann = service.user("ann")
    ann.create()
    page.log_in(service, ann)
    page.shows("runs", "ann/work")

    frame = f'<iframe src="{service.url}" onload="document.title=\'loaded\'"></iframe>'
    site = make_upstream(handler=lambda request: (200, {"Content-Type": "text/html"}, frame), tls=False)
    page.open(site.url)
    attempt = "fetch(arguments[0], arguments[1]).then((r) => r.type, (e) => 'blocked').then(arguments[2])"
    stop = f"{service.url}/v1/sandboxes/work/stop"
    riding = {"method": "POST", "mode": "no-cors", "credentials": "include"}
    stolen = {"method": "POST", "headers": {"Authorization": f"Bearer {ann.token}"}}
    for how in riding, stolen:
        assert page.driver.execute_async_script(attempt, stop, how) == "blocked"
    assert ann.get("/v1/sandboxes/work")["state"] == "running"

    page.until(lambda: page.driver.title == "loaded")
    page.driver.switch_to.frame(0)
    assert not page.find("#masthead")
    page.driver.switch_to.default_content()

    page.open(service.url.replace("127.0.0.1", "rebound.test"))
    assert "only to localhost" in page.driver.page_source
