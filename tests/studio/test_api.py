import base64
import io
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx
import numpy as np
import pytest
from PIL import Image

from boxpaint import BoxpaintError
from boxpaint.studio import guard
from boxpaint.studio.messages import png_url
from boxpaint.studio.server import Server, access_token

LAYOUT = {"objects": [{"label": "WBC", "box": [0.2, 0.2, 0.7, 0.7]}]}


@pytest.fixture
def client(studio):
    with httpx.Client(base_url=studio, timeout=120, trust_env=False) as opened:
        yield opened


def picture_in(response):
    events = [json.loads(line) for line in response.text.splitlines()]
    assert events[-1] == {"event": "done"}
    (url,) = (event["image"] for event in events if event["event"] == "picture")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), int)


def test_twenty_clients_get_their_own_picture_or_busy(client, cells, monkeypatch):
    gate, draw = threading.Event(), cells.draw
    monkeypatch.setattr(cells, "draw", lambda *given, **more: gate.wait(60) and draw(*given, **more))

    def ask(seed):
        return client.post("api/generate", json={"layout": LAYOUT, "settings": {"seed": seed, "steps": 2}})

    with ThreadPoolExecutor(20) as pool:
        futures, deadline = [pool.submit(ask, seed) for seed in range(20)], time.monotonic() + 30
        while sum(future.done() for future in futures) < 12 and time.monotonic() < deadline:
            time.sleep(0.02)
        gate.set()
    responses = [future.result() for future in futures]
    assert sorted(response.status_code for response in responses) == [200] * 8 + [429] * 12
    for seed, response in enumerate(responses):
        if response.status_code == 429:
            assert "busy" in response.json()["error"]
        else:
            assert np.abs(picture_in(response) - cells(LAYOUT, seed=seed, steps=2).images[0]).max() <= 1


def test_a_closed_connection_frees_its_job(client, cells, monkeypatch):
    passes, output = [], cells.model.output

    def slowly(*given):
        passes.append(time.sleep(0.05))
        return output(*given)

    monkeypatch.setattr(cells.model, "output", slowly)
    long = {"layout": LAYOUT, "settings": {"steps": 100}}
    with client.stream("POST", "api/generate", json=long) as running:
        lines = running.iter_lines()
        assert any("previews" in line for line in lines)
        for _ in range(3):
            with client.stream("POST", "api/generate", json=long) as waiting:
                assert json.loads(next(waiting.iter_lines())) == {"event": "waiting"}
    picture_in(client.post("api/generate", json={"layout": LAYOUT, "settings": {"steps": 1}}))
    assert len(passes) < 80


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.get("api/model", headers=headers).status_code == 403
    assert client.post("api/generate", json={"layout": LAYOUT}, headers=headers).status_code == 403


def test_tokens(serving, cells):
    assert access_token(True, None) is None and len(access_token(False, None)) >= 32
    with pytest.raises(BoxpaintError, match="12 characters"):
        Server("127.0.0.1", 0, "short")
    with serving(cells, "a-long-enough-token") as address, httpx.Client(trust_env=False) as client:
        url = address.partition("#")[0] + "api/model"
        tried = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer a-long-enough-token"}]
        assert [client.get(url, headers=headers).status_code for headers in tried] == [401, 401, 200]


def test_a_port_in_use_is_named(run_cli, studio):
    status, _, errors = run_cli("studio", "--port", studio.rstrip("/").rpartition(":")[2])
    assert status == 2 and "Give another --port" in errors


def test_no_request_names_a_file(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (8, 8), 255).save("own.png")
    for name in ("own.png", str(tmp_path / "own.png")):
        layout = {"objects": [{"label": "WBC", "mask": name}]}
        assert "names a file" in client.post("api/generate", json={"layout": layout}).json()["error"]
        assert "names a file" in client.post("api/open?name=a.json", json=layout).json()["error"]
        edit = {"image": name, "source": LAYOUT, "target": LAYOUT}
        assert "data URL" in client.post("api/edit", json=edit).json()["error"]
        assert client.post("api/open", params={"name": name}).status_code == 400
    assert client.get("%2e%2e/api.py").status_code == 404


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"layout": LAYOUT | {"size": [4000, 4000]}}, "at most 4,194,304 pixels"),
        ({"layout": {"objects": LAYOUT["objects"] * 301}}, "at most 300 objects"),
        ({"layout": LAYOUT | {"prompt": "x" * 2001}}, "2,000 characters"),
        (
            {"layout": {"objects": [{"label": "WBC", "mask": png_url(Image.new("1", (6000, 6000)))}]}},
            "masks of",
        ),
        ({"layout": LAYOUT, "settings": {"n": 9}}, "settings.n"),
        ({"layout": LAYOUT, "settings": {"steps": 101}}, "settings.steps"),
        ({"layout": LAYOUT, "settings": {"model": "x"}}, "unknown key"),
        ({"layout": {"objects": [{"label": "WCB", "box": [0, 0, 1, 1]}]}}, "Did you mean 'WBC'"),
    ],
)
def test_bad_requests_are_named(client, body, message):
    response = client.post("api/generate", json=body)
    assert response.status_code == 400 and message in response.json()["error"]


def test_uploads_are_bounded_with_or_without_a_length(client, monkeypatch):
    huge = base64.b64decode(png_url(Image.new("1", (6000, 6000))).partition(",")[2])
    assert "25,000,000" in client.post("api/open?name=a.png", content=huge).json()["error"]
    monkeypatch.setattr(guard, "MAX_BODY_BYTES", 1000)
    assert client.post("api/open?name=a.png", content=b"x" * 1001).status_code == 413
    assert client.post("api/generate", content=iter([b"x" * 600] * 2)).status_code == 413


def test_yaml_opens_and_the_api_is_described(client):
    text = "units: pixels\nsize: [10, 20]\nobjects: [{label: no, box: [1, 2, 5, 10]}]"
    opened = client.post("api/open?name=a.YAML", content=text).json()
    assert opened["layout"]["objects"] == [{"label": "no", "box": [0.1, 0.1, 0.5, 0.5]}]
    assert client.post("api/open?name=b.json", content="{").json()["error"].startswith("b.json")
    description = client.get("openapi.json").json()
    assert description["paths"].keys() == {"/api/model", "/api/generate", "/api/edit", "/api/open"}
    assert "application/x-ndjson" in description["paths"]["/api/edit"]["post"]["responses"]["200"]["content"]
    assert "box" in description["components"]["schemas"]["LayoutObject"]["properties"]
