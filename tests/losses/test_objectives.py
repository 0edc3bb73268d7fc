import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.losses import DiceCELoss
from torch.nn import functional

from awnet_monai import (
    AttentionWNet2D,
    AttentionWNet3D,
    SoftNCutLoss,
    SupervisedObjective,
    WNetObjective,
    declare,
    save_model,
)

PHOTOS = {"contrast": "local", "diameters": None, "window": 8, "stride": 8}


def objective(activation, loss=functional.cross_entropy, structures=("a", "b")):
    own = SupervisedObjective(loss, declare("retina", list(structures), activation=activation, **PHOTOS))
    return lambda logits, label: own(lambda _: logits, {"image": None, "label": label})


def test_under_softmax_an_unlabelled_structure_joins_the_background():
    logits, a = torch.randn(2, 3, 4, 4), torch.rand(2, 1, 4, 4).round()
    p = logits.softmax(1)
    expected = -torch.where(a[:, 0] > 0, p[:, 1], p[:, 0] + p[:, 2]).log().mean()
    torch.testing.assert_close(objective("softmax")(logits, torch.cat([a, a * torch.nan], 1)), expected)


def test_under_sigmoid_each_channel_has_its_own_cross_entropy():
    logits, label = torch.randn(2, 3, 4, 4), torch.rand(2, 2, 4, 4).round()
    expected = functional.binary_cross_entropy_with_logits(logits, torch.cat([1 - label.amax(1, True), label], 1))
    torch.testing.assert_close(objective("sigmoid")(logits, label), expected)


def test_a_structure_of_several_channels_is_their_sum():
    logits, label = torch.randn(2, 4, 4, 4), torch.rand(2, 1, 4, 4).round()
    expected = functional.binary_cross_entropy(logits.softmax(1)[:, [0, 2]].sum(1, keepdim=True), label)
    actual = objective("softmax", structures=[{"name": "a", "channels": [0, 2]}])(logits, label)
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
@given(seed=st.integers(0, 999), share=st.floats(0.1, 0.9))
def test_a_pixel_that_is_not_labelled_has_no_gradient(activation, seed, share):
    torch.manual_seed(seed)
    logits, unknown = torch.randn(2, 3, 6, 6, requires_grad=True), torch.rand(2, 1, 6, 6) < share
    label = functional.one_hot(torch.randint(3, (2, 6, 6)), 3).movedim(3, 1)[:, 1:].float()
    loss = DiceCELoss(softmax=True, include_background=False, squared_pred=True)
    (gradient,) = torch.autograd.grad(
        objective(activation, loss)(logits, label.masked_fill(unknown, torch.nan)), logits
    )
    assert torch.equal(gradient.abs().amax(1, keepdim=True) > 0, ~unknown)


def test_a_fine_tuning_holds_a_structure_that_is_not_labelled_to_its_start(tmp_path):
    network, model = AttentionWNet2D(3, 3, (2, 2)).eval(), declare("retina", ["a", "b"], **PHOTOS)
    save_model(network, tmp_path / "start.pt", model)
    image, a, targets = torch.randn(1, 3, 4, 4), torch.rand(1, 1, 4, 4).round(), []
    own = SupervisedObjective(lambda _, target: targets.append(target), model, tmp_path / "start.pt", ["a", "b"])
    own(network, {"image": image, "label": torch.cat([a, a * torch.nan], 1)})
    b = network(image).softmax(1)[:, 2:] * (1 - a)
    torch.testing.assert_close(targets[0], torch.cat([1 - a - b, a, b], 1))


def test_features_add_their_error_and_the_cross_entropy_with_their_nearest_centre():
    network, centres = AttentionWNet3D(1, 5, (2, 2), features=3), torch.randn(5, 3)
    image, features, body = torch.rand(1, 1, 6, 6, 4), torch.randn(1, 3, 6, 6, 4), torch.rand(1, 1, 6, 6, 4).round()
    own = WNetObjective(SoftNCutLoss(2))
    own.centres = centres
    nearest = torch.cdist(features[0].flatten(1).T, centres).argmin(1).view(1, 6, 6, 4)
    errors = functional.cross_entropy(network(image), nearest, reduction="none")
    errors += (network.reconstruct(network(image).softmax(1))[:, 1:] - features).square().sum(1)
    without = own(network, {"image": image, "body": body})
    added = own(network, {"image": image, "body": body, "features": features}) - without
    torch.testing.assert_close(added, errors[body[0] > 0].mean())
