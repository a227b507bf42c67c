"""Chromium, driven as a person would, and the check that a page can be used by everybody."""

import contextlib
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException, TimeoutException
from selenium.webdriver.chrome.service import Service as Driver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

DESK, PHONE = 1280, 390
SCREENSHOTS = os.environ.get("COFFERDAM_SCREENSHOTS")

# What reaches past the window's edge, or is cut off by its own box.
CUT_OFF = """
return [...document.querySelectorAll("body *:not(svg *, option, input, select)")].filter((node) => {
  const { left, right } = node.getBoundingClientRect();
    const overflows = node.clientWidth > 0 && node.scrollWidth > node.clientWidth + 1;
  return node.checkVisibility() && (left < 0 || right > arguments[0] || overflows);
}).map((node) => node.outerHTML.slice(0, 120));
"""
VIOLATIONS = """
axe.run({ resultTypes: ["violations"] }).then(({ violations }) => arguments[0](violations.map(
  ({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 120)} ${nodes[0].failureSummary}`)));
"""


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "hide-scrollbars"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP *.test 127.0.0.1")
    options.accept_insecure_certs = True
    with webdriver.Chrome(service=Driver(shutil.which("chromedriver")), options=options) as driver:
        driver.set_script_timeout(120)
        yield driver


class Page:
    """One tab. A `part` is the id of an element."""

    def __init__(self, driver, clients):
        self.driver = driver
        self.axe = clients / "axe-core/axe.min.js"
        self.emulate()

    def emulate(self, width=DESK, scheme="light", media="screen", height=900):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})

    def open(self, url):
        self.driver.get(url)

    def go(self, address):
        self.script("location.hash = arguments[0]", address)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def until(self, condition):
        try:
            waiting = WebDriverWait(self.driver, 60, 0.1, [StaleElementReferenceException])
            return waiting.until(lambda _: condition())
        except TimeoutException:
            raise AssertionError(f"the page never got there:\n{self.texts('body')[0]}") from None

    def find(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map((n) => n.innerText)", selector
        )

    def text(self, part):
        return "".join(self.texts(f"#{part}"))

    def shows(self, part, *texts):
        self.until(lambda: all(text in self.text(part) for text in texts))

    def tone(self):
        """The colour of the banner, by its name."""
        return self.script("return document.querySelector('#verdict').className").split("is-")[1]

    def control(self, part, label):
        """The first button or link with that text, once it takes clicks."""
        path = f"//*[@id='{part}']//*[self::button or self::a][.='{label}' and not(@aria-disabled)]"
        return self.until(lambda: self.driver.find_elements(By.XPATH, path))[0]

    def press(self, part, label):
        self.until(lambda: self.control(part, label).click() or True)

    def in_view(self, selector):
        inside = (
            "const r = arguments[0].getBoundingClientRect(); return r.top >= 0 && r.bottom <= innerHeight"
        )
        return self.script(inside, self.find(selector)[0])

    def log_in(self, service, caller, address=""):
        self.open(f"{service.url}/{address}")
        self.enter_token(caller.token)
        self.shows("account", "(")

    def enter_token(self, token):
        self.until(lambda: self.find("#token"))[0].send_keys(token + "\n")

    def check(self, name):
        """Nothing is cut off and axe finds nothing: at a desk in light, and on a phone in the dark."""
        self.until(lambda: "Loading…" not in self.texts("body")[0] and not self.find("[aria-disabled]"))
        if not self.script("return Boolean(window.axe)"):
            self.script(self.axe.read_text())
        for width, scheme in (DESK, "light"), (PHONE, "dark"):
            self.emulate(width, scheme)
            if SCREENSHOTS:
                self.emulate(width, scheme, height=self.script("return document.body.scrollHeight"))
                self.driver.save_screenshot(str(Path(SCREENSHOTS) / f"{name}-{width}.png"))
                self.emulate(width, scheme)
            assert self.script(CUT_OFF, width) == [], (name, width)
            assert self.driver.execute_async_script(VIOLATIONS) == [], (name, width)
        self.emulate()
