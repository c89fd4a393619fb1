import jax
import numpy as np
import pytest
from scipy import stats

from idsam.data.batches import Batch
from idsam.training.mixing import MixedBatch, Mixing, mix, unavoidable_loss

COUNT = 2000
NUMBERS = np.arange(COUNT)
# Each picture is filled with its own number, which is its label too.
BATCH = Batch(
    np.broadcast_to(np.float32(NUMBERS)[:, None, None, None], (COUNT, 12, 16, 2)), NUMBERS
)


def mixed(mixing):
    return jax.device_get(jax.jit(mix, static_argnums=2)(jax.random.key(0), BATCH, mixing))


@pytest.mark.parametrize("mixing", [Mixing(mixup=0.4), Mixing(cutmix=1.0), Mixing(0.4, 1.0)])
def test_the_labels_are_mixed_as_the_pixels_are(mixing):
    batch = mixed(mixing)
    assert (batch.partner_labels != batch.labels).all()
    expected = batch.over_labels(lambda labels: labels)
    np.testing.assert_allclose(batch.inputs.mean(axis=(1, 2, 3), dtype=float), expected, rtol=1e-4)


def test_mixup_blends_whole_examples_by_beta_shares():
    batch = mixed(Mixing(mixup=0.4))
    assert not np.ptp(batch.inputs, axis=(1, 2, 3)).any()
    assert stats.kstest(batch.shares, stats.beta(0.4, 0.4).cdf).pvalue > 0.01


def test_cutmix_pastes_one_box_of_the_published_size():
    batch = mixed(Mixing(cutmix=1.0))
    is_pasted = batch.inputs == batch.partner_labels[:, None, None, None]
    assert (is_pasted | (batch.inputs == BATCH.inputs)).all()
    rows, columns = is_pasted.any(axis=2, keepdims=True), is_pasted.any(axis=1, keepdims=True)
    assert (is_pasted == (rows & columns)).all()
    # A side of s loses s**2 / 4 at the borders on average, and s**2 is uniform: E[(s - s**2/4)**2].
    assert is_pasted.mean() == pytest.approx(1 / 2 - 1 / 5 + 1 / 48, abs=0.015)


def test_with_both_on_each_takes_half_of_the_examples():
    is_cut = np.ptp(mixed(Mixing(0.4, 1.0)).inputs, axis=(1, 2, 3)) > 0
    assert is_cut.mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_the_unavoidable_loss_is_the_entropy_that_mixing_adds(smoothing):
    batch = MixedBatch(None, np.array([0, 1]), np.array([2, 1]), np.array([0.25, 0.5]))
    mixed_entropy, pure_entropy = (
        stats.entropy(np.array(shares) * (1 - smoothing) + smoothing / 3)
        for shares in ([0.25, 0, 0.75], [1, 0, 0])
    )
    # The second example is mixed with one of its own class, which adds nothing.
    expected = (mixed_entropy - pure_entropy) / 2
    assert unavoidable_loss(batch, 3, smoothing) == pytest.approx(expected, rel=1e-5)
