import json
import re
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import seeded
import timm
import torch
from PIL import Image
from toy import write_toy_data

import boxpaint
from boxpaint.datasets import Sample
from boxpaint.datasets.coco_names import COCO_STUFF_NAMES
from boxpaint.datasets.writers import write_coco
from boxpaint.detection import detectors
from boxpaint.metrics.comparison import compare_with_paper
from boxpaint.metrics.features import FeatureNetwork

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def nothing_downloads(monkeypatch):
    create = timm.create_model

    def at_random(name, pretrained=False, **more):
        torch.manual_seed(0)
        return create(name, **more)

    monkeypatch.setattr(timm, "create_model", at_random)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """24 scenes with their own labels, and with each other's."""
    folder, data = tmp_path_factory.mktemp("scenes"), boxpaint.read_dataset("shapes", "val")[:24]
    for name, shift in (("right", 0), ("shuffled", 1)):
        (folder / name).mkdir()
        paths = [Path(shutil.copy(sample.image_path, folder / name)) for sample in data]
        samples = [
            Sample(image_path=path, layout=data[index - shift].layout, image_id=index)
            for index, path in enumerate(paths)
        ]
        write_coco(folder / name / "annotations.json", samples, data.classes)
    return folder


def test_real_scenes_score_the_ceiling_and_shuffled_layouts_nothing(scenes, judges):
    options = {"metrics": "ap,fid,kid,crop-fid", "features": judges / "dino"}
    right, shuffled = (
        boxpaint.evaluate(scenes / name, scenes / "right", **options) for name in ("right", "shuffled")
    )
    assert right.metrics["ap50"] == right.metrics["placement"] == shuffled.metrics["ap50_real"] == 1
    assert shuffled.metrics["ap50"] < 0.05 and shuffled.metrics["extra"] > 2
    assert right.metrics["crop_fid"] < 1e-6 < shuffled.metrics["crop_fid"] and shuffled.metrics["fid"] < 1e-6
    assert sum(figures["objects"] for figures in right.classes.values()) == right.protocol["real"]["objects"]
    assert not list(scenes.rglob("*.html"))


def test_a_classifier_learns_only_from_objects_that_are_there(tmp_path):
    right, wrong = write_toy_data(tmp_path / "right"), write_toy_data(tmp_path / "wrong")
    (wrong / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [blue, red]\n")
    options = {"metrics": "cas", "classifier": "test_resnet", "classifier_epochs": 130}
    assert [boxpaint.evaluate(out, right, **options).metrics["cas"] for out in (right, wrong)] == [1, 0]


def test_clip_scores_prompts(scenes, judges):
    import transformers as tf

    report = boxpaint.evaluate(scenes / "shuffled", scenes / "right", metrics="clip", clip=judges / "clip")
    model, processor = (
        tf.CLIPModel.from_pretrained(judges / "clip"),
        tf.CLIPProcessor.from_pretrained(judges / "clip"),
    )
    data = boxpaint.read_dataset(scenes / "right")
    inputs = processor(
        text=[one.layout.prompt for one in data],
        images=[one.open_image() for one in data],
        padding=True,
        return_tensors="pt",
    )
    cosines = (model(**inputs).logits_per_image / model.logit_scale.exp()).detach()
    assert report.metrics["clip_real"] == pytest.approx(cosines.diag().mean().item(), abs=1e-5)
    assert report.metrics["clip"] == pytest.approx(cosines.roll(1, 1).diag().mean().item(), abs=1e-5)


@pytest.fixture
def pets(tmp_path, run_cli, tiny_folder):
    """Real photos, and two pictures of each layout of their val split."""
    data = write_toy_data(tmp_path / "pets")
    (data / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [dog, cat, <b>odd]\n")
    assert (
        run_cli(
            "generate",
            data,
            "--split",
            "val",
            "-m",
            tiny_folder,
            "-n",
            2,
            "--steps",
            1,
            "-o",
            tmp_path / "out",
        )[0]
        == 0
    )
    return "eval", tmp_path / "out", "--real", data


def test_the_report_states_its_protocol_and_what_is_wrong(run_cli, pets, judges, monkeypatch):
    command = (
        *pets,
        "--features",
        "timm/test_resnet",
        "--lpips",
        judges / "alexnet.pth",
        "--detector-steps",
        1,
    )
    (pets[1] / "images/000003.png").unlink()
    status, output, errors = run_cli(*command, "--json")
    report = json.loads(output)
    assert (
        status == 0
        and {"fid", "kid", "is", "ds", "ap", "ap50", "ap50_real", "mean_iou"} <= report["metrics"].keys()
    )
    made, real, networks = (report["protocol"][part] for part in ("generated", "real", "networks"))
    assert (made["pictures"], made["layouts"], made["sampler"]["steps"]) == (3, 2, 1) and made["speed"][
        "pictures_per_second"
    ] > 0
    assert (real["photos"], real["split"], real["resized_to"]) == (2, "val", [16, 16])
    assert (
        "12 real training photos" in networks["detector"]["name"]
        and len(networks["features"]["sha256"]) == 64
    )
    assert "it has 3 of its 4 pictures" in errors and "Too few for FID" in errors
    assert not any(report["protocol"]["paper"]["comparable"].values())
    assert (pets[1] / "report.html").read_text().count("<img") == 6

    seen, run = [], FeatureNetwork.__call__
    monkeypatch.setattr(
        FeatureNetwork, "__call__", lambda self, images: seen.append(len(images)) or run(self, images)
    )
    monkeypatch.setattr(detectors.FcosDetector, "fit", None)
    assert json.loads(run_cli(*command, "--json")[1])["metrics"] == report["metrics"] and seen == [3]
    Image.new("RGB", (32, 32)).save(pets[3] / "images/val/0.png")
    assert "Diversity Score" in run_cli(*command)[1] and seen == [3, 3, 2]


def test_a_results_file_is_scored_and_its_name_stays_text(run_cli, pets, tmp_path):
    labels = json.loads((pets[1] / "annotations.json").read_text())["annotations"]
    (results := tmp_path / "<i>.json").write_text(
        json.dumps([row | {"score": 0.9} for row in labels if row["image_id"] != 0])
    )
    status, output, errors = run_cli(*pets, "--metrics", "ap", "--detections", results, "--json")
    metrics = json.loads(output)["metrics"]
    assert status == 0 and metrics["placement"] == 0.75 and metrics["ap"] == pytest.approx((1 + 51 / 101) / 2)
    assert "ceiling is unknown" in errors and "&lt;i&gt;.json" in (pets[1] / "report.html").read_text()
    results.write_text('[{"image_id": 77, "category_id": 0, "bbox": [0, 0, 1, 1], "score": 1}]')
    assert "names none of the pictures" in run_cli(*pets, "--metrics", "ap", "--detections", results)[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metrics", "fdi"], "Did you mean 'fid'"),
        (["--metrics", "clip"], "no layout has a prompt"),
        (["--metrics", "is", "--features", "{judges}/dino"], "has no classes"),
        (
            ["--metrics", "fid", "--features", "{judges}/alexnet.pth"],
            "Could not load the reference Inception",
        ),
        (["--metrics", "fid", "--preset", "paper"], "Could not load the reference Inception: offline"),
        (["--metrics", "ds", "--lpips", "{judges}/inception.pth"], "Could not load LPIPS"),
        (["--html", "{judges}/alexnet.pth"], "is not a report"),
    ],
)
def test_nothing_is_swapped_or_skipped_in_silence(run_cli, pets, judges, monkeypatch, arguments, message):
    def offline(*_, **__):
        raise OSError("offline")

    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", offline)
    status, output, errors = run_cli(*pets, *(word.format(judges=judges) for word in arguments))
    assert (status, output) == (2, "") and message in errors


def test_only_the_papers_protocol_is_comparable():
    protocol = {
        "generated": {"pictures": 15485, "layouts": 3097, "size": [256, 256]},
        "real": {"photos": 3097, "protocol": "coco-stuff", "resampling": "bilinear"},
        "networks": {"features": {"reference": True}},
    }
    assert compare_with_paper(protocol, ["fid", "is", "kid"])["comparable"] == {
        "fid": True,
        "is": True,
        "kid": False,
    }
    for part, change in [
        ("generated", {"pictures": 3097}),
        ("generated", {"size": [64, 64]}),
        ("real", {"photos": 65}),
        ("real", {"resampling": "lanczos"}),
        ("networks", {"features": {"reference": False}}),
    ]:
        assert not compare_with_paper(protocol | {part: protocol[part] | change}, ["fid"])["comparable"][
            "fid"
        ]


def write_papers_data(folder):
    """Two photos, as COCO-Stuff and as sg2im's Visual Genome."""
    boxes, random = [[10, 10, 90, 90], [100, 20, 80, 120], [0, 120, 200, 80]], np.random.default_rng(0)
    for place in ("coco/annotations", "coco/val2017", "vg/images/VG_100K"):
        (folder / place).mkdir(parents=True)
    for id_ in (1, 2):
        photo = Image.fromarray(random.integers(0, 256, (200, 200, 3), np.uint8))
        (
            photo.save(folder / f"coco/val2017/{id_:012d}.jpg"),
            photo.save(folder / f"vg/images/VG_100K/{id_}.jpg"),
        )
    for kind, rows in {"instances": [(18, boxes[0]), (17, boxes[1])], "stuff": [(124, boxes[2])]}.items():
        content = {
            "images": [
                {"id": id_, "file_name": f"{id_:012d}.jpg", "width": 200, "height": 200} for id_ in (1, 2)
            ],
            "annotations": [
                {"id": 1, "image_id": id_, "category_id": row, "bbox": box}
                for id_ in (1, 2)
                for row, box in rows
            ],
            "categories": [{"id": id_, "name": name} for id_, name in COCO_STUFF_NAMES.items()],
        }
        (folder / f"coco/annotations/{kind}_val2017.json").write_text(json.dumps(content))
    (folder / "image_ids_layout2i_2048.txt").write_bytes(b"000000000001\r\n000000000002\r\n")
    vocab = seeded.write_vocab(folder / "vg/vocab.json", 183)
    vocab.write_text(json.dumps(json.loads(vocab.read_text()) | {"pred_idx_to_name": ["__in_image__", "on"]}))
    with h5py.File(folder / "vg/test.h5", "w") as tables:
        tables["image_paths"] = [b"VG_100K/1.jpg", b"VG_100K/2.jpg"]
        columns = {
            "objects_per_image": 3,
            "object_names": [1, 2, 3],
            "object_boxes": boxes,
            "relationships_per_image": 1,
        }
        for name, row in (columns | {"relationship_subjects": [0], "relationship_objects": [1]}).items():
            tables[name] = [row, row]


def test_the_documented_commands_for_tables_1_and_3(run_cli, tmp_path, monkeypatch, tiny_checkpoint, judges):
    """As written, but on the tiny network, and with random weights for each download."""
    monkeypatch.chdir(tmp_path)
    write_papers_data(tmp_path)
    for name in ("coco.pt", "vg.pt"):
        shutil.copy(tiny_checkpoint, name)
    monkeypatch.setattr(detectors, "COCO_DETECTOR", str(judges / "yolos"))
    monkeypatch.setattr(
        torch.hub, "load_state_dict_from_url", lambda *_, **__: torch.load(judges / "inception.pth")
    )
    monkeypatch.setattr(
        "torchvision.models._api.load_state_dict_from_url",
        lambda *_, **__: torch.load(judges / "alexnet.pth"),
    )
    small = {
        "import": ["--config", tiny_checkpoint.with_suffix(".yaml")],
        "eval": ["--json", "--classifier", "test_resnet", "--classifier-epochs", 1],
    }
    section = (DOCS / "published.md").read_text().partition("## Tables 1 and 3")[2].partition("\n## ")[0]
    reports = []
    for line in re.findall(r"^boxpaint (.*)", section, re.MULTILINE):
        words = shlex.split(line, comments=True)
        status, output, errors = run_cli(*words, *small.get(words[0], ()))
        assert status == 0, errors
        reports += [json.loads(output)] if words[0] == "eval" else []
    tables = [report["protocol"]["paper"]["table"] for report in reports]
    assert tables == ["Table 1, COCO-Stuff", "Table 1, Visual Genome", "Table 1, Visual Genome", "Table 3"]
    assert {"fid", "is", "ds", "cas", "ap"} <= reports[0]["metrics"].keys() and reports[0][
        "classes"
    ].keys() == {"cat", "dog"}
    assert reports[3]["protocol"]["paper"]["differences"]["fid"] == [
        "the paper has 2,048 layouts and as many real photos",
        "the paper's pictures are 256 px square",
    ]
