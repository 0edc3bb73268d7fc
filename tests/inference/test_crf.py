from dataclasses import replace

import pytest
import torch

from awnet_monai import DenseCRF


def brute_force(crf, probabilities, image, spacing):
    places = torch.ones(image.shape).nonzero() * torch.tensor(spacing)
    distance, unlike = torch.cdist(places, places), image.flatten()[:, None] - image.flatten()
    smoothness = torch.exp(-0.5 * (distance / crf.smoothness_mm) ** 2)
    appearance = torch.exp(-0.5 * ((distance / crf.appearance_mm) ** 2 + (unlike / crf.appearance_intensity) ** 2))
    kernel = crf.smoothness_weight * smoothness / smoothness.sum(1, keepdim=True)
    kernel += crf.appearance_weight * appearance / appearance.sum(1, keepdim=True)
    q = unary = probabilities.flatten(1).T
    for _ in range(crf.iterations):
        q = (unary.log() + kernel @ q).softmax(1)
    return q.T.reshape(probabilities.shape)


def scene(labels):
    truth = (torch.arange(16)[:, None, None] * labels // 16).expand(16, 14, 6)
    guess = (1.2 * torch.nn.functional.one_hot(truth).movedim(3, 0) + torch.randn(labels, 16, 14, 6)).softmax(0)
    return truth, guess, 0.1 + 0.2 * truth + 0.02 * torch.randn(truth.shape)


@pytest.mark.parametrize("spacing", [(2.0, 2.0, 2.0), (1.5, 2.0, 8.0)])
@pytest.mark.parametrize("labels", [2, 4])
def test_it_agrees_with_brute_force_mean_field(labels, spacing):
    truth, guess, image = scene(labels)
    crf = DenseCRF(smoothness_weight=1.5, appearance_weight=2)
    ours = crf(guess, image, spacing)
    assert (ours - brute_force(crf, guess, image, spacing)).abs().mean() < 0.005
    assert (ours.argmax(0) != truth).sum() < 0.3 * (guess.argmax(0) != truth).sum()
    exact = replace(crf, appearance_weight=0)
    torch.testing.assert_close(
        exact(guess, image, spacing), brute_force(exact, guess, image, spacing), atol=1e-4, rtol=0
    )


def test_it_is_differentiable():
    guess, image = torch.rand(2, 3, 3, 2).double().softmax(0).requires_grad_(), torch.rand(3, 3, 2).double()
    assert torch.autograd.gradcheck(lambda p: DenseCRF(iterations=2)(p, image, (2, 2, 5)), guess)
