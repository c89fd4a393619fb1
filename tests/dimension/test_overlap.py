import numpy as np
import pytest

import idsam

RNG = np.random.default_rng(0)
A = RNG.normal(size=(300, 5))
B = np.tanh(A[:, :3]) + 0.1 * RNG.normal(size=(300, 3))
LABELS = (A[:, 0] > 0).astype(int) + (A[:, 1] > 1)

# DADApy needs NumPy 1, so these were recorded from its version 0.3.4. For each k, they are
# MetricComparisons(A)'s return_data_overlap(B), and return_label_overlap(LABELS) with
# weighted=False and with weighted=True.
DADAPY = {5: (0.196, 0.75, 0.6430715240150948), 20: (0.361, 0.683, 0.5525457762506791)}


@pytest.mark.parametrize("k", DADAPY)
def test_it_agrees_with_dadapy(k):
    found = (
        idsam.neighbourhood_overlap(A, B, k),
        idsam.neighbourhood_overlap(A, LABELS, k),
        idsam.neighbourhood_overlap(A, LABELS, k, balanced=True),
    )
    assert found == pytest.approx(DADAPY[k], rel=1e-12)


def test_labels_may_be_text_or_whole_floats_and_fractions_are_a_space():
    for labels in (np.array(["a", "b", "c"])[LABELS].tolist(), LABELS.astype(float)):
        assert idsam.neighbourhood_overlap(A, labels) == pytest.approx(DADAPY[20][1])
    assert idsam.neighbourhood_overlap(A[:, :1], 2 * A[:, 0]) == 1


def test_the_metric_reaches_both_spaces():
    stretched = [A * np.random.default_rng(seed).lognormal(size=(300, 1)) for seed in (1, 2)]
    assert idsam.neighbourhood_overlap(*stretched, metric="cosine") == 1
    assert idsam.neighbourhood_overlap(*stretched) < 0.5


def test_mistakes_are_refused():
    with pytest.raises(idsam.InputError, match="300 examples and the other 299"):
        idsam.neighbourhood_overlap(A, B[1:])
    with pytest.raises(idsam.InputError, match="must be a list of labels"):
        idsam.neighbourhood_overlap(A, B, balanced=True)
