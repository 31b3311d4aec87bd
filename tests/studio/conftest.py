import threading
from contextlib import contextmanager

import pytest

from boxpaint.studio.server import Server


@pytest.fixture(scope="session")
def serving():
    """Serves a pipeline on a free loopback port, and gives its address."""

    @contextmanager
    def serve(pipeline, token=None):
        server, ready = Server("127.0.0.1", 0, token), threading.Event()
        thread = threading.Thread(
            target=server.run, args=(pipeline, lambda address: ready.set()), daemon=True
        )
        thread.start()
        assert ready.wait(60)
        try:
            yield server.address
        finally:
            server.uvicorn.should_exit = True
            thread.join(30)

    return serve


@pytest.fixture(scope="session")
def studio(serving, cells):
    with serving(cells) as address:
        yield address
