"""`ground3d view` in real Chromium, for tests."""

import io
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
PATIENCE_S = 60
FLAGS = ["--enable-unsafe-swiftshader", "--disable-quic", "--disable-background-networking"]


class Visitor:
    def __init__(self, page, url):
        self.page, self.url, self.requests = page, url, []
        page.context.route("**/*", self._route)
        page.goto(url)

    def _route(self, route):
        self.requests.append(route.request.url)
        route.continue_() if route.request.url.startswith((self.url, "blob:", "data:")) else route.abort()

    def ask(self, question):
        """The text of the reply."""
        self.page.get_by_role("textbox").first.fill(question)
        self.page.get_by_role("button", name="Ask").click()
        reply = self.page.locator("[role=status]:has(b)", has_text=question)
        expect(reply).to_be_visible(timeout=PATIENCE_S * 1000)
        return reply.inner_text()

    def wait_for_color(self, color, shown=True):
        """Until the 3D view has some bright pixels of this hue, or none. The renderer's tone mapping pales them."""
        deadline_s, hue = time.monotonic() + PATIENCE_S, color - np.mean(color)
        while True:
            pixels = np.array(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), float)
            pixels[:300, :320] = pixels[:300, -410:] = 0  # the notice and the panel
            hues = pixels - pixels.mean(axis=2, keepdims=True)
            alike = hues @ hue / np.linalg.norm(hue) > np.maximum(0.85 * np.linalg.norm(hues, axis=2), 30)
            if ((alike & (pixels.max(axis=2) > 0.7 * max(color))).sum() > 10) == shown:
                return
            assert time.monotonic() < deadline_s, f"{color} is {'not' if shown else 'still'} on the page"


@contextmanager
def visiting(command, *words):
    """Starts `view` on a free port, opens its page, and ends both."""
    words = [*command, "view", *words, "--port", "0"]
    with subprocess.Popen(words, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[1] for line in server.stdout if (found := re.match(r"Open (\S+)", line)))
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
                page = browser.new_page(viewport={"width": 1100, "height": 640})
                page.set_default_timeout(PATIENCE_S * 1000)
                yield Visitor(page, url)
        finally:
            server.send_signal(signal.SIGINT)
