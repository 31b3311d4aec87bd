"""Renews the README's picture of the studio, on its opening model or the one that is named.

PYTHONPATH=tests python tests/studio/screenshot.py docs/pictures/studio.jpg [MODEL]
"""

import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright
from studio.browsing import CHROMIUM, Tab

out, *model = sys.argv[1:]
command = [sys.executable, "-m", "boxpaint", "studio", "--port", "0", *(["-m", *model] if model else [])]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
    try:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        context = browser.new_context(viewport={"width": 1280, "height": 800})
        context.set_default_timeout(600_000)
        tab = Tab(context, server.stdout.readline().strip(), Path()).start()
        # The second example fills the history, and the first ends up on the stage.
        for index in (1, 0):
            tab.page.locator("#examples button").nth(index).click()
            tab.settle()
        tab.names.last.click()
        tab.page.mouse.move(0, 0)
        tab.page.screenshot(path=out)
    finally:
        server.terminate()
