"""Records what a released studio stores in the browser, and the picture that it then downloads.

Start that release's `boxpaint studio`, then: python tests/released/make_studio.py ADDRESS OUT.json.xz
"""

import base64
import json
import lzma
import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

READ_STATE = """() => new Promise((resolve) => {
  indexedDB.open("boxpaint cells").onsuccess = ({ target: { result } }) => {
    const store = result.transaction("state").objectStore("state");
    const [keys, values] = [store.getAllKeys(), store.getAll()];
    values.onsuccess = () =>
      resolve(Object.fromEntries(keys.result.map((key, i) => [key, values.result[i]])));
  };
})"""

if __name__ == "__main__":
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(sys.argv[1])
        expect(page.locator("#status")).to_contain_text("Done in", timeout=60_000)
        page.get_by_title("Variation 2").click()
        with page.expect_download() as download:
            page.click("#download")
        picture = base64.b64encode(download.value.path().read_bytes()).decode()
        stored = {"state": page.evaluate(READ_STATE), "download": picture}
        Path(sys.argv[2]).write_bytes(lzma.compress(json.dumps(stored).encode()))
