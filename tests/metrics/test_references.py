"""Each formula against the package that people quote."""

import tracemalloc

import lpips
import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch_fidelity import metric_fid, metric_isc, metric_kid
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchvision import models

from boxpaint import Layout
from boxpaint.detection.placement import Detection
from boxpaint.detection.precision import AveragePrecision
from boxpaint.metrics import distributions
from boxpaint.metrics.disk_array import DiskArray
from boxpaint.metrics.features import load_features, pixel_tensor
from boxpaint.metrics.perceptual import Lpips


def features(seed, count, width=48):
    random = np.random.default_rng(seed)
    return (random.normal(seed / 10, 1, (count, width)) @ random.normal(0, 0.3, (width, width))).astype(
        np.float32
    )


@pytest.mark.parametrize("counts", [(4500, 300), (23, 31)])
def test_fid_kid_and_is_agree_with_torch_fidelity(tmp_path, counts):
    arrays = [features(seed, count) for seed, count in enumerate(counts)]
    ours = [DiskArray(tmp_path / str(index), 48).write([array]) for index, array in enumerate(arrays)]
    theirs = [torch.from_numpy(array) for array in arrays]
    fid = metric_fid.fid_statistics_to_metric(*map(metric_fid.fid_features_to_statistics, theirs), False)
    kid = metric_kid.kid_features_to_metric(*theirs, kid_subset_size=min(counts) // 2, verbose=False)
    assert distributions.frechet_distance(*ours) == pytest.approx(*fid.values(), rel=1e-5)
    assert distributions.kernel_distance(*ours) == pytest.approx(tuple(kid.values()), rel=1e-3)
    assert distributions.inception_score(ours[0]) == pytest.approx(
        tuple(metric_isc.isc_features_to_metric(theirs[0]).values())
    )


def test_memory_does_not_grow_with_the_features(tmp_path):
    peaks = []
    for chunks in (3, 30):
        rows = DiskArray(tmp_path / str(chunks), 48).write(features(seed, 2048) for seed in range(chunks))
        tracemalloc.start()
        distributions.frechet_distance(rows, rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def noise(seed, size=(48, 40)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8))


def test_the_reference_inception_gives_torch_fidelitys_features_and_logits(judges):
    ours = load_features(str(judges / "inception.pth"), torch.device("cpu"))
    theirs = FeatureExtractorInceptionV3("theirs", ["2048", "logits_unbiased"], str(judges / "inception.pth"))
    pooled, logits = theirs(pixel_tensor(noise(0)))
    found = ours([noise(0), noise(1, (20, 30))])[:1]
    assert np.allclose(found, pooled, atol=1e-4) and np.allclose(found @ ours.classifier, logits, atol=1e-3)
    assert pooled.std() > 0.01 and not ours.is_reference


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("kind", "builder"), [("alex", "alexnet"), ("vgg", "vgg16")])
def test_lpips_agrees_with_its_package(tmp_path, monkeypatch, kind, builder):
    with torch.device("meta"):
        trunk = getattr(models, builder)()
    for weight in trunk.features.to_empty(device="cpu").parameters():
        torch.nn.init.normal_(weight, 0, 0.05)
    torch.save(
        {f"features.{key}": value for key, value in trunk.features.state_dict().items()},
        tmp_path / "trunk.pth",
    )
    monkeypatch.setattr(models, builder, lambda pretrained: trunk)
    expected = lpips.LPIPS(net=kind, verbose=False)(
        *(pixel_tensor(noise(seed)) / 127.5 - 1 for seed in (0, 1))
    ).item()
    assert expected > 0.01 and Lpips(str(tmp_path / "trunk.pth"))(noise(0), noise(1)) == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
def test_ap_agrees_with_pycocotools(seed):
    random, ours, truths, results = np.random.default_rng(seed), AveragePrecision(), [], []

    def corners(row):
        x, y, width, height = row["bbox"]
        return tuple(np.divide((x, y, x + width, y + height), 512).tolist())

    for image in range(1, 13):
        boxes = np.hstack(
            [
                random.uniform(0, 250, (count := random.integers(9), 2)),
                np.exp(random.uniform(2.3, 5.4, (count, 2))),
            ]
        )
        own = [
            {"image_id": image, "category_id": int(random.integers(1, 4)), "bbox": box}
            for box in boxes.tolist()
        ]
        own += own[:1]
        found = [
            row
            | {"bbox": (row["bbox"] + random.normal(0, 0.08, 4) * (2 * row["bbox"][2:])).tolist()}
            | {
                "score": round(random.random(), 1),
                "category_id": int(random.choice([row["category_id"]] * 5 + [1, 4])),
            }
            for row in own * (150 if image == 3 else 2)
            if random.random() < 0.7
        ]
        layout = Layout(objects=[{"label": row["category_id"], "box": corners(row)} for row in own])
        ours.add(layout, [Detection(str(row["category_id"]), corners(row), row["score"]) for row in found])
        truths, results = truths + own, results + found
    data = COCO()
    data.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(1, 13)],
        "categories": [{"id": category} for category in range(1, 5)],
        "annotations": [
            row | {"id": id_, "iscrowd": 0, "area": np.prod(row["bbox"][2:])}
            for id_, row in enumerate(truths, 1)
        ],
    }
    data.createIndex()
    theirs = COCOeval(data, data.loadRes(results), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    whole = ours.curve()
    sized = [ours.curve(size).mean() for size in ("small", "medium", "large")]
    assert [whole.mean(), whole[0], whole[5], *sized] == pytest.approx(theirs.stats[:6], abs=1e-9)
    assert ours.curve(key="2").mean() == pytest.approx(theirs.eval["precision"][:, :, 1, 0, -1].mean())
