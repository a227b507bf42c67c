"""The console, in Chromium."""

import json
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service as Driver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.box import json_lines, wait_for
from support.service import Service

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,1100"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP *.test 127.0.0.1")
    with webdriver.Chrome(service=Driver(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def until(browser, condition):
    waiting = WebDriverWait(browser, 60, 0.05, [StaleElementReferenceException])
    return waiting.until(lambda _: condition(), "the page never got there")


def shows(browser, part, text):
    until(browser, lambda: text in browser.find_element(By.ID, part).text)


def press(browser, part, label):
    def pressed():
        button = browser.find_element(By.XPATH, f"//*[@id='{part}']//button[.='{label}' and not(@disabled)]")
        button.click()
        return True

    until(browser, pressed)


def log_in(browser, token):
    shows(browser, "login", "Log in")
    browser.find_element(By.ID, "token").send_keys(token + "\n")


def test_an_operator_logs_in_approves_and_acknowledges(box, browser):
    box.configure('rules = [{effect = "allow", tool = "*"}]', '[[canary]]\nhost = "vault.corp.test"')
    service = Service(box)
    ann, boss = service.user("ann"), service.user("boss", "operator", "approver")
    ann.create(policy={"rules": []})
    ann.decide(MARKUP + "\u202e")
    ann.sh("getent hosts vault.corp.test")
    widening = ann.send("PUT", "/v1/sandboxes/work/policy", {"rules": [{"effect": "allow", "tool": "pay"}]})

    browser.get(service.url)
    log_in(browser, "wrong")
    shows(browser, "problem", "not valid")
    assert "ann" not in browser.find_element(By.ID, "board").get_attribute("textContent").split()
    log_in(browser, boss.token)
    shows(browser, "runs", "ann/work")
    shows(browser, "denials", MARKUP + "\\u{202e}")
    assert not browser.find_elements(By.TAG_NAME, "img")
    assert not browser.get_cookies()
    assert boss.token not in browser.execute_script("return sessionStorage.token")

    shows(browser, "approvals", "pay")
    press(browser, "approvals", "Approve")
    assert json.load(widening.getresponse())["approved_by"] == "boss"
    shows(browser, "alerts", "vault.corp.test")
    press(browser, "alerts", "Acknowledge")
    shows(browser, "verdict", "Nothing needs you")
    assert [alert["acknowledged_by"] for alert in boss.get("/v1/alerts")["alerts"]] == ["boss"]

    session = service.caller(browser.execute_script("return sessionStorage.token"))
    press(browser, "account", "Log out")
    shows(browser, "login", "Log in")
    session.get("/v1/me", expect=401)


def test_a_local_user_follows_the_link_to_their_own_runs(box, browser):
    service = Service(box, "--login-link")
    link = service.printed(r"once: (\S+)\n")
    running = box.start_run("cat")
    browser.get(link)
    shows(browser, "runs", "cat")
    assert "login" not in browser.current_url
    wait_for(lambda: json_lines(box.cli("log", "--json").stdout)[-1]["kind"] != "run.start")
    press(browser, "runs", "Stop")
    browser.switch_to.alert.accept()
    assert running.wait(60) != 0

    press(browser, "runs", "Report")
    shows(browser, "report", "Run 2")
    frame = browser.find_element(By.TAG_NAME, "iframe")
    assert frame.get_dom_attribute("sandbox") == ""
    browser.switch_to.frame(frame)
    until(browser, lambda: browser.find_element(By.ID, "verdict").value_of_css_property("display") == "flex")
    browser.switch_to.default_content()
    service.caller(link.split("=")[1]).post("/v1/session", expect=401)


def test_another_site_can_neither_act_nor_frame_nor_rebind(box, browser, make_upstream):
    service = Service(box)
    ann = service.user("ann")
    ann.create()
    browser.get(service.url)
    log_in(browser, ann.token)
    shows(browser, "runs", "ann/work")

    page = f'<iframe src="{service.url}" onload="document.title=\'loaded\'"></iframe>'
    site = make_upstream(handler=lambda request: (200, {"Content-Type": "text/html"}, page), tls=False)
    browser.get(site.url)
    attempt = "fetch(arguments[0], arguments[1]).then((r) => r.type, (e) => 'blocked').then(arguments[2])"
    stop = f"{service.url}/v1/sandboxes/work/stop"
    riding = {"method": "POST", "mode": "no-cors", "credentials": "include"}
    stolen = {"method": "POST", "headers": {"Authorization": f"Bearer {ann.token}"}}
    assert [browser.execute_async_script(attempt, stop, how) for how in (riding, stolen)] == ["blocked"] * 2
    assert ann.get("/v1/sandboxes/work")["state"] == "running"
    until(browser, lambda: browser.title == "loaded")
    browser.switch_to.frame(0)
    assert not browser.find_elements(By.ID, "login")
    browser.switch_to.default_content()

    browser.get(service.url.replace("127.0.0.1", "rebound.test"))
    assert "only to localhost" in browser.page_source
