import base64
import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx
import numpy as np
import pytest
from PIL import Image
from studio.browsing import pixels_in

from boxpaint import BoxpaintError, Layout
from boxpaint.models.folder import find_model
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.studio import guard
from boxpaint.studio.catalog import Catalog
from boxpaint.studio.messages import MAX_PHOTO_PIXELS, png_url
from boxpaint.studio.server import Server, access_token

LAYOUT = {"objects": [{"label": "WBC", "box": [0.2, 0.2, 0.7, 0.7]}]}


@pytest.fixture
def client(studio):
    with httpx.Client(base_url=studio, timeout=120, trust_env=False) as opened:
        yield opened


def pictures_in(response):
    events = [json.loads(line) for line in response.text.splitlines()]
    assert events[-1] == {"event": "done"}
    return [pixels_in(event["image"]) for event in events if event["event"] == "picture"]


def picture_in(response):
    (picture,) = pictures_in(response)
    return picture


def test_a_setting_that_would_change_nothing_is_named(client):
    response = client.post("api/generate", json={"layout": LAYOUT, "settings": {"vector": "contrast"}})
    assert "--vector would change nothing" in json.loads(response.text.splitlines()[-1])["error"]


def test_twenty_clients_get_their_own_picture_or_busy(client, toy, monkeypatch):
    gate, draw = threading.Event(), toy.draw
    monkeypatch.setattr(toy, "draw", lambda *given, **more: gate.wait(60) and draw(*given, **more))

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
            assert np.abs(picture_in(response) - toy(LAYOUT, seed=seed, steps=2).images[0]).max() <= 1


def test_a_closed_connection_frees_its_job(client, toy, monkeypatch):
    passes, output = [], toy.model.output

    def slowly(*given):
        passes.append(time.sleep(0.05))
        return output(*given)

    monkeypatch.setattr(toy.model, "output", slowly)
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


def test_tokens(serving, catalog):
    assert access_token(True, None) is None and len(access_token(False, None)) >= 32
    with pytest.raises(BoxpaintError, match="12 characters"):
        Server("127.0.0.1", 0, "short")
    with serving(catalog, "a-long-enough-token") as server, httpx.Client(trust_env=False) as client:
        url = server.address.partition("#")[0] + "api/model"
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
        assert "is a file name" in client.post("api/generate", json={"layout": layout}).json()["error"]
        assert "is a file name" in client.post("api/open?name=a.json", json=layout).json()["error"]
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
    routes = "models", "model", "generate", "edit", "open", "annotations"
    description = client.get("openapi.json").json()
    assert description["paths"].keys() == {f"/api/{name}" for name in routes}
    assert "application/x-ndjson" in description["paths"]["/api/edit"]["post"]["responses"]["200"]["content"]
    assert "box" in description["components"]["schemas"]["LayoutObject"]["properties"]


def test_the_largest_photo_fits_in_a_request_after_an_edit():
    """An edit of pure noise with transparency is a PNG that does not compress."""
    noise = np.random.default_rng(0).integers(0, 256, (500, 500, 4), dtype=np.uint8)
    assert len(png_url(Image.fromarray(noise))) / 500**2 * MAX_PHOTO_PIXELS < guard.MAX_BODY_BYTES


def test_chosen_variations_are_drawn_in_the_order_asked_for(client, toy):
    response = client.post("api/generate", json={"layout": LAYOUT, "numbers": [40, 2]})
    for picture, number in zip(pictures_in(response), (40, 2), strict=True):
        assert np.abs(picture - toy(LAYOUT, n=41, only=number).images[0]).max() <= 1


def test_an_edit_is_the_librarys(client, cells):
    photo, empty = Image.new("RGB", (64, 64), "pink"), {"objects": []}
    body = {"model": "cells", "image": png_url(photo), "source": empty, "target": LAYOUT, "numbers": [1]}
    expected = cells.edit(photo, source=empty, target=LAYOUT, n=2, only=1).images[0]
    assert np.abs(picture_in(client.post("api/edit", json=body)) - expected).max() <= 1


def test_every_bundled_model_is_offered_with_examples_that_it_can_draw(toy_folder):
    catalog = Catalog([], "cpu", None)
    assert catalog.sources.keys() >= {"cells", "cells-fast", "shapes"}
    assert catalog.opening == "cells"
    assert catalog.source(None).name == "cells"
    for name, description in catalog.descriptions.items():
        assert len(description["examples"]) >= 2
        for title, example in description["examples"].items():
            layout = Layout(**example)
            GenerationPlan([layout], {}, catalog.source(name).spec).check(layout, title)
    with pytest.raises(BoxpaintError, match="Two of the models are called 'toy'"):
        Catalog([find_model(toy_folder)] * 2, "cpu", None)


@pytest.mark.parametrize(
    "options", [{}, {"preset": "paper"}, {"preset": "paper", "steps": 3}, {"steps": 5, "guidance": 3}]
)
def test_a_picture_opens_with_the_settings_that_were_asked_for(client, cells, tmp_path, options):
    cells(LAYOUT, seed=5, size=(32, 32), **options).save(path := tmp_path / "a.png")
    opened = client.post("api/open?name=a.png&side=16", content=path.read_bytes()).json()
    assert opened["request"] == {"seed": "5", **options} and opened["size"] == [32, 32]


def annotations(client, files):
    def upload(name, text):
        return {"name": name, "content": "data:;base64," + base64.b64encode(text.encode()).decode()}

    photo = {"name": "my photo.png", "content": png_url(Image.new("RGB", (100, 50)))}
    return client.post("api/annotations", json={"photo": photo, "files": [upload(*f) for f in files.items()]})


def coco(name):
    images = [
        {"id": i, "file_name": file, "width": 100, "height": 50} for i, file in enumerate(["a.png", name])
    ]
    boxes = [{"id": i, "image_id": i, "category_id": 7, "bbox": [10 * i, 10, 40, 20]} for i in (0, 1)]
    return json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 7, "name": "RBC"}]})


YOLO = "1 0.3 0.4 0.4 0.4"
VOC = """<annotation><filename>my photo.png</filename><size><width>100</width><height>50</height></size>
<object><name>RBC</name>
<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>50</xmax><ymax>30</ymax></bndbox></object></annotation>"""
LABELME = {
    **{"imagePath": "my photo.png", "imageWidth": 100, "imageHeight": 50},
    "shapes": [{"label": "RBC", "shape_type": "rectangle", "points": [[10, 10], [50, 30]]}],
}


@pytest.mark.parametrize(
    "files",
    [
        {"all.json": coco("train/my photo.png")},
        {"renamed.xml": VOC},
        {"boxes.csv": "filename,class,xmin,ymin,xmax,ymax\nmy photo.png,RBC,10,10,50,30"},
        {"my photo.json": json.dumps(LABELME)},
        {"renamed.txt": YOLO, "obj.names": "WBC\nRBC"},
        {"my photo.txt": YOLO, "set.yml": "train: images/train\nnames: {0: WBC, 1: RBC}"},
        {"../layout.yaml": "objects: [{label: RBC, box: [0.1, 0.2, 0.5, 0.6]}]"},
    ],
)
def test_a_photos_annotations_are_read(client, files):
    answer = annotations(client, files).json()
    (item,) = answer["layout"]["objects"]
    assert item["label"] == "RBC" and item["box"] == pytest.approx([0.1, 0.2, 0.5, 0.6], abs=0.021)
    assert "notes" not in answer


def test_faulty_annotations_are_named_and_lead_to_no_other_file(client, toy_data):
    assert annotations(client, {"all.json": coco("other.png")}).json() == {
        "error": "all.json has no annotations for a photo called my photo.png."
    }
    cut_short = annotations(client, {"my photo.txt": f"{YOLO}\n1 2"})
    assert cut_short.json()["error"].startswith("my photo.txt, line 2")
    assert "named by their numbers" in annotations(client, {"a.txt": YOLO}).json()["notes"][0]
    settings = f"path: {toy_data}\ntrain: images/train\nnames: [red, blue]"
    assert "one annotation file, not 0" in annotations(client, {"data.yaml": settings}).json()["error"]
    outside = coco(str(toy_data / "images" / "train" / "0.png"))
    assert "has no annotations" in annotations(client, {"all.json": outside}).json()["error"]


def test_ctrl_c_ends_a_job_with_a_message_and_no_traceback(toy_folder):
    command = [sys.executable, "-m", "boxpaint", "studio", "--port", "0", "-m", toy_folder]
    long = {"layout": LAYOUT | {"size": [64, 64]}, "model": "cells", "settings": {"steps": 100, "n": 8}}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip() + "api/generate"
            with httpx.stream("POST", url, json=long, timeout=120, trust_env=False) as response:
                lines = response.iter_lines()
                assert any("progress" in line for line in lines)
                server.send_signal(signal.SIGINT)
                assert "was stopped" in json.loads(list(lines)[-1])["error"]
            assert server.communicate(timeout=120)[1] == "The studio runs toy. Ctrl-C stops it.\n"
        finally:
            server.kill()
