"""Each method's arithmetic, against values worked out from its paper's formulas."""

import numpy as np
import pytest
import torch

from labelaudit.rate.histogram import Binning
from labelaudit.training import suspicion
from labelaudit.training.architectures import build_network
from labelaudit.training.methods import (
    cdr,
    co_teaching,
    flipping,
    mixup,
    paper_a,
    reweighting,
    self_adaptive,
)
from labelaudit.training.noise import Noise, forget_rate_for
from labelaudit.training.plan import Plan
from labelaudit.training.robust_loss import penalty_weight, sparse_gce

Z, ONE = torch.tensor([[3.0, 4, 0]]), torch.tensor([1])


def near(value):
    return pytest.approx(value, abs=1e-5)


def logits(*probabilities):
    return torch.tensor(probabilities).log()


def kept(scores, forget_rate):
    rows = np.arange(len(scores))
    return (
        Noise(0, None, rows < 0, rows < 0, rows >= 0)
        .keep(rows, np.array(scores), forget_rate)
        .tolist()
    )


@pytest.mark.parametrize("scale", [1, 7.5])
def test_paper_a_loss(scale):
    assert sparse_gce(scale * Z, ONE, q=0.7, weight=0) == near(0.507586)
    assert sparse_gce(scale * Z, ONE, q=0.7, weight=1) == near(0.507586 + 2.641945)
    assert paper_a.robust_loss(scale * Z, ONE, epoch=0) == near(3.677920)
    assert paper_a.robust_loss(scale * Z[:, :2], ONE, epoch=50) == near(0.488709)
    shares = [1 - 0.7 * sparse_gce(scale * Z, ONE * c, q=0.7, weight=0) for c in range(3)]
    assert [share ** (1 / 0.7) for share in shares] == near([0.358036, 0.534126, 0.107838])
    assert penalty_weight(89) == near(16.66074)


@pytest.mark.parametrize(("rate", "count"), [(0.25, 800), (0.7, 600), (-0.03, 1001)])
def test_paper_a_cut(rate, count):
    assert kept(range(1001), forget_rate_for(rate)) == list(range(count))


def test_paper_a_histogram():
    scores, binning = np.arange(-4.0, 6), Binning(bins=4, top=None)
    assert (
        binning.counts(scores).tolist() == binning.counts(3 * scores + 8).tolist() == [2, 2, 2, 3]
    )
    assert binning.counts(np.ones(10)).tolist() == [9, 0, 0, 0]


def test_suspicion_scores():
    scores = suspicion.centred(np.add([1, 2, 6], [0, 3, 3]), np.arange(3))
    assert scores.tolist() == [-4, 0, 4]
    assert kept(scores, 0.2) == [0, 1]
    assert [suspicion.sawtooth(epoch) for epoch in (0, 1, 9, 10)] == near(
        [0.0091, 0.0082, 0.001, 0.0091]
    )


def test_resnet18_is_the_published_one():
    network = build_network(Plan("resnet18"), classes=10)
    assert sum(weights.numel() for weights in network.parameters()) == 11_173_962
    assert build_network(Plan("resnet18", volumes=True), 2)(torch.rand(2, 1, 28, 28, 28)).shape == (
        2,
        2,
    )


def test_flipping():
    torch.manual_seed(0)
    stored = torch.zeros(400_000, dtype=torch.long)
    assert flipping.flipped(stored, 4, rate=0).equal(stored)
    for classes, right in ((2, 0.65), (4, 0.616667)):
        twice = flipping.flipped(flipping.flipped(stored, classes, rate=0.2), classes)
        assert (twice == 0).float().mean() == pytest.approx(right, abs=0.003)
    assert not stored.any()
    smoothed = -Z.log_softmax(1) @ torch.tensor([0.75, 0.125, 0.125])
    drawn = -Z.log_softmax(1)[0, flipping.flipped(stored, 3)].mean()
    assert drawn == pytest.approx(smoothed.item(), abs=0.005)
    # Over the paper's 18 epochs: how often a label is never flipped, and flipped in half of them.
    flips = sum(flipping.flipped(stored, 2) for _ in range(18))
    shares = [(flips == 0).float().mean(), (flips == 9).float().mean()]
    assert shares == pytest.approx([0.005638, 0.013926], abs=0.0007)


@pytest.mark.parametrize("prevalence", [0.01, 0.3])
def test_flipping_moves_a_share_towards_a_half_and_keeps_its_rank(prevalence):
    torch.manual_seed(0)
    stored = (torch.arange(400_000) < prevalence * 400_000).long()
    share = flipping.flipped(stored, 2).float().mean()
    assert share == pytest.approx({0.01: 0.255, 0.3: 0.4}[prevalence], abs=0.003)


def test_mixup():
    z, labels = logits([0.7, 0.2, 0.1]), (torch.tensor([0]), ONE)
    assert mixup.mixed_loss(z, *labels, share=0.7) == near(0.732504)
    assert mixup.mixed_loss(z, *labels, share=1) == near(-np.log(0.7))


def test_co_teaching():
    pair = [
        logits(*([p, 1 - p] for p in ps))
        for ps in ((0.9, 0.8, 0.3, 0.6, 0.1), (0.8, 0.4, 0.9, 0.2, 0.55))
    ]
    differ = pair[0].argmax(1) != pair[1].argmax(1)
    assert differ.nonzero().flatten().tolist() == [1, 2, 3, 4]
    labels = torch.zeros(5, dtype=torch.long)
    losses = co_teaching.exchanged_losses(pair, labels, differ, 0.5)
    assert [loss.item() for loss in losses] == near([1.753279, 1.262864])
    # Its released code takes the softmax twice, and divides twice by the two picks.
    quirky = co_teaching.exchanged_losses([z.softmax(1) for z in pair], labels, differ, 0.5)
    assert [loss.item() / 2 for loss in quirky] == near([0.521029, 0.458907])


@pytest.mark.parametrize(
    ("rate", "expected"), [(0.5, [0.15, 0, 0, 0.05]), (0, [0.3, 0.1, -0.2, 0.1])]
)
def test_cdr(rate, expected):
    layer = torch.nn.Linear(4, 1)
    layer.weight.data = torch.tensor([[1, -2, 0.5, 4]])
    layer.weight.grad, layer.bias.grad = torch.tensor([[0.3, 0.1, -0.2, 0.1]]), torch.ones(1)
    cdr.mask_gradients(layer, rate)
    assert layer.weight.grad[0].tolist() == near(expected)
    assert layer.bias.grad == 1


def test_self_adaptive():
    targets, loss = self_adaptive.adapted(torch.eye(2), logits([0.2, 0.8], [0.4, 0.6]))
    assert targets.flatten().tolist() == near([0.92, 0.08, 0.04, 0.96])
    assert loss == near(1.002454)
    again = self_adaptive.adapted(targets, logits([0.9, 0.1], [0.3, 0.7]))[0]
    assert again.sum(axis=1).tolist() == near([1, 1])


def test_reweighting():
    z, transition = logits([0.9, 0.1]), torch.tensor([[0.8, 0.2], [0.3, 0.7]])
    assert reweighting.reweighted_loss(z, ONE - 1, transition) == near(0.126433)
    assert reweighting.reweighted_loss(z, ONE, transition) == near(0.921034)
    assert reweighting.reweighted_loss(z, ONE, torch.eye(2)) == near(-np.log(0.1))
    first = torch.linspace(0, 1, 51)
    anchors = reweighting.transition_matrix(torch.stack([first, 1 - first], 1))
    assert anchors.flatten().tolist() == near([0.96, 0.04, 0.04, 0.96])


def test_lnl_sr():
    assert sparse_gce(Z, ONE, q=0.01, weight=0) == near(0.625161)
    assert sparse_gce(Z, ONE, q=0.01, weight=penalty_weight(0)) == near(3.795495)
    assert penalty_weight(10) == near(1.612700)


@pytest.mark.parametrize("classes", [2, 3, 50])
def test_the_sparsity_penalty_is_bounded(classes):
    for z in torch.randn(20, 1, classes, generator=torch.Generator().manual_seed(0)):
        penalty = sparse_gce(z, ONE, q=1, weight=1) - sparse_gce(z, ONE, q=1, weight=0)
        assert 1 <= penalty <= classes**0.9 + 1e-5
