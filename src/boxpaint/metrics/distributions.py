"""FID, KID and the Inception Score, from features. No torch."""

import numpy as np
from scipy.special import entr, softmax

from boxpaint.metrics.disk_array import DiskArray, chunks

Features = DiskArray | np.ndarray
# Subsets and splits are drawn as torch-fidelity draws them, so that the figures match to the digit.
SEED = 2020
KID_SUBSETS, KID_SUBSET_SIZE = 100, 1000
SCORE_SPLITS = 10


def frechet_distance(first: Features, second: Features) -> float:
    """The Fréchet distance between Gaussians that are fitted to the two sets.

    With covariances `R'R` and `S'S`, the trace of their product's square root is the nuclear norm of `RS'`.
    """
    (mean, root), (other_mean, other_root) = _gaussian(first), _gaussian(second)
    shared = np.linalg.svd(root @ other_root.T, compute_uv=False).sum()
    spreads = np.square(root).sum() + np.square(other_root).sum()
    return max(0, float(np.square(mean - other_mean).sum() + spreads - 2 * shared))


def _gaussian(features: Features) -> tuple[np.ndarray, np.ndarray]:
    mean = np.sum([chunk.sum(0) for chunk in chunks(features)], axis=0) / len(features)
    root = np.empty((0, len(mean)))
    for chunk in chunks(features):
        root = np.asarray(np.linalg.qr(np.vstack([root, chunk - mean]), "r"))
    return mean, root / np.sqrt(len(features) - 1)


def kid_subset_size(*counts: int) -> int:
    """At most half of the smaller set, so that subsets differ enough to give a standard deviation."""
    return min(KID_SUBSET_SIZE, max(2, min(counts) // 2))


def kernel_distance(first: Features, second: Features) -> tuple[float, float]:
    """KID: the mean and standard deviation, over subsets, of the unbiased MMD² with a cubic kernel."""
    size, random = kid_subset_size(len(first), len(second)), np.random.RandomState(SEED)

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ((x @ y.T).astype(np.float64) / x.shape[1] + 1) ** 3

    values = []
    for _ in range(KID_SUBSETS):
        x, y = (rows[random.choice(len(rows), size, replace=False)] for rows in (first, second))
        within = sum(table.sum() - table.trace() for table in (kernel(x, x), kernel(y, y)))
        values.append(within / (size * (size - 1)) - 2 * kernel(x, y).mean())
    return float(np.mean(values)), float(np.std(values))


def inception_score(logits: Features) -> tuple[float, float]:
    """The Inception Score's mean and standard deviation over splits."""
    count, splits = len(logits), min(SCORE_SPLITS, len(logits) // 2)
    order, values = np.random.RandomState(SEED).permutation(count), []
    for members in np.split(order, np.arange(1, splits) * count // splits):
        mean, entropy = 0, 0
        for piece in np.array_split(members, 1 + len(members) // 2048):
            chances = softmax(logits[piece].astype(np.float64), axis=1)
            mean, entropy = mean + chances.sum(0) / len(members), entropy + entr(chances).sum() / len(members)
        values.append(np.exp(entr(mean).sum() - entropy))
    return float(np.mean(values)), float(np.std(values))
