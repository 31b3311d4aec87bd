import os
import threading
from contextlib import contextmanager

import pytest
import torch
from playwright.sync_api import sync_playwright
from studio.browsing import CHROMIUM, Tab

from boxpaint.models.config import ModelConfig
from boxpaint.models.folder import find_model
from boxpaint.models.weights import write_model
from boxpaint.networks.unet import LayoutUNet
from boxpaint.studio.catalog import Catalog
from boxpaint.studio.server import Server

TOY = {
    "network": {
        **{"width": 32, "multipliers": [1], "blocks_per_level": 1, "attention_factors": [], "head_width": 32},
        **{"class_rows": 5, "layout_width": 32, "layout_depth": 0, "layout_heads": 1, "slots": None},
        **{"learned_variance": False, "patch": 4, "painted": True, "masks": True, "norm": "position"},
    },
    "classes": {"WBC": 1, "RBC": 2, "Platelets": 3},
    "prediction": "clean",
    "size": [32, 32],
    "window": 32,
    "sampling": {"sampler": "multistep", "steps": 2, "guidance": 1},
}


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    """A model of random weights. It draws in milliseconds, and its pictures depend on the layout and seed."""
    config, folder = ModelConfig.checked(TOY, "toy"), tmp_path_factory.mktemp("studio") / "toy"
    random = torch.Generator().manual_seed(0)
    shapes = {name: tensor.shape for name, tensor in LayoutUNet(config.network).state_dict().items()}
    weights = {name: 0.1 * torch.randn(shape, generator=random) for name, shape in shapes.items()}
    write_model(folder, config, weights, torch.float32)
    return folder


@pytest.fixture(scope="session")
def catalog(toy_folder):
    return Catalog([find_model(toy_folder)], "cpu", None)


@pytest.fixture(scope="session")
def toy(catalog):
    return catalog.pipeline("toy")


@pytest.fixture(scope="session")
def serving():
    """Serves a catalog on a loopback port, by default a free one, and gives the server."""

    @contextmanager
    def serve(catalog, token=None, port=0):
        server, ready = Server("127.0.0.1", port, token), threading.Event()
        thread = threading.Thread(target=server.run, args=(catalog, lambda address: ready.set()), daemon=True)
        thread.start()
        assert ready.wait(120)
        try:
            yield server
        finally:
            server.uvicorn.should_exit = True
            thread.join(120)

    return serve


@pytest.fixture(scope="session")
def studio(serving, catalog):
    with serving(catalog) as server:
        yield server.address


@pytest.fixture
def gate(toy, monkeypatch):
    """While it is cleared, a job of the toy model waits after its first picture."""
    is_open = threading.Event()

    def waiting(draw):
        def drawn(*given, **more):
            for picture in draw(*given, **more):
                yield picture
                assert is_open.wait(120)

        return drawn

    for name in ("draw", "draw_edit"):
        monkeypatch.setattr(toy, name, waiting(getattr(toy, name)))
    is_open.set()
    yield is_open
    is_open.set()


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def new_window(browser, studio, tmp_path):
    """Gives a tab in a window with empty storage. No page may throw, or ask anything of another site."""
    contexts, faults, requests = [], [], []

    def window(address=studio, **options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        contexts.append(context)
        context.set_default_timeout(120_000)
        context.on("weberror", lambda fault: faults.append(fault.error.stack))
        context.on("request", lambda request: requests.append(request.url))
        return Tab(context, address, tmp_path)

    yield window
    for context in contexts:
        context.close()
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in requests)


@pytest.fixture
def live(new_window):
    """The page as it first opens: the toy model's first example, drawn."""
    return new_window().start()


@pytest.fixture
def ui(live):
    """An empty canvas, with Live off."""
    live.page.uncheck("#live")
    live.click("Empty")
    return live
