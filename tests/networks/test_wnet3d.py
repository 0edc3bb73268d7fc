import copy

import pytest
import torch
from torch import nn

from awnet_monai import AttentionWNet3D, DenseCRF, SoftNCutLoss, WNetObjective, load_network, save_model
from awnet_monai.inference.precision import autocast, channels_last, lay_out
from awnet_monai.networks.blocks3d import ConvLayer, Pointwise


def test_the_default_is_the_papers():
    with torch.device("meta"):
        network = AttentionWNet3D()
    modules = [module for module in network.modules() if isinstance(module, nn.Sequential)]
    assert [module[1].conv.out_channels for module in modules] == 2 * [64, 128, 256, 512, 1024, 512, 256, 128, 64]
    assert network.encoder.head.out_channels == 15


@pytest.mark.parametrize("size", [(16, 16, 16), (17, 9, 3), (5, 21, 1)])
def test_any_size_comes_back_from_the_first_unet_alone(size):
    network = AttentionWNet3D(widths=(2, 4, 4, 4, 4))
    network.decoder.register_forward_pre_hook(lambda *_: pytest.fail("the second U-Net ran"))
    logits = network.eval()(torch.rand(1, 1, *size))
    assert logits.shape == (1, 15, *size)
    assert logits.isfinite().all()


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(("fold", "planar"), [(1, False), (1, True), (2, True)])
def test_a_layer_is_convolution_prelu_and_instance_normalisation(count, fold, planar):
    layer, x = ConvLayer(2, 3, fold, planar).double(), torch.randn(count, 2, 4, 6, 5).double().requires_grad_()
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    plain = nn.functional.instance_norm(layer.activation(layer.conv(x)), None, None, *layer.norm.parameters())
    sources, upstream = [x, *layer.parameters()], torch.randn_like(plain)
    expected = plain, torch.autograd.grad(plain, sources, upstream)
    for is_training in (True, False):
        own = layer.train(is_training)(x)
        torch.testing.assert_close((own, torch.autograd.grad(own, sources, upstream)), expected)


def test_a_pointwise_layer_is_torchs_convolution():
    layer, x = Pointwise(3, 4), torch.randn(2, 3, 4, 5, 6)
    torch.testing.assert_close(layer(x), nn.functional.conv3d(x, layer.weight, layer.bias))


@pytest.mark.parametrize("crf", [None, DenseCRF(iterations=1)])
def test_every_parameter_is_trained_and_saved(tmp_path, crf):
    network = AttentionWNet3D(out_channels=4, widths=(4, 8, 8))
    before, image = copy.deepcopy(network.state_dict()), torch.rand(1, 1, 12, 12, 8)
    optimizer = torch.optim.Adam(network.parameters())
    WNetObjective(SoftNCutLoss(2, 0.3), crf=crf)(network, {"image": image, "body": torch.ones_like(image)}).backward()
    optimizer.step()
    save_model(network, tmp_path / "model.pt", {"spacing": [None] * 3, "body_only": False, "window": 8, "stride": 8})
    saved = load_network(AttentionWNet3D, tmp_path / "model.pt").state_dict()
    assert sum(".gate." in name for name in saved) == 20
    for name, parameter in network.named_parameters():
        assert torch.equal(saved[name], parameter)
        assert not torch.equal(saved[name], before[name]), name


@pytest.mark.parametrize("size", [(32, 32, 8), (8, 32, 32)])
@pytest.mark.parametrize(("precision", "least"), [("float32", 0.9999), ("bfloat16", 0.9)])
@pytest.mark.parametrize("planar", [False, True])
def test_the_fast_paths_gradients_are_the_plain_ones(size, precision, least, planar):
    """At batch size 1, with a level two voxels deep: where torch's CPU kernels go wrong in silence."""
    plain, image = AttentionWNet3D(1, 2, (16, 16, 32), reconstruction=False, planar=planar), torch.rand(1, 1, *size)
    fast, target = lay_out(copy.deepcopy(plain)), (image[:, 0] > 0.5).long()
    nn.functional.cross_entropy(plain.double().eval()(image.double()), target).backward()
    with autocast(image.device, precision):
        logits = fast(channels_last(image))
    nn.functional.cross_entropy(logits.float(), target).backward()
    for (name, ours), theirs in zip(fast.named_parameters(), plain.parameters(), strict=True):
        if name.endswith("conv.weight"):
            assert torch.cosine_similarity(ours.grad.flatten().double(), theirs.grad.flatten(), 0, 1e-30) > least, name


@pytest.mark.parametrize("size", [(8, 6, 3), (7, 9, 2)])
def test_the_last_layer_unfolds_as_a_transposed_convolution_would(size):
    network, seen = AttentionWNet3D(1, 3, (4, 4), reconstruction=False, fold=2, planar=True), []
    network.head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    nn.init.zeros_(network.head.bias)
    logits = network(torch.rand(1, 1, *size))
    kernel = network.head.weight.view(3, 2, 2, 1, 4).movedim(4, 0)
    expected = nn.functional.conv_transpose3d(seen[0], kernel, stride=(2, 2, 1))
    torch.testing.assert_close(logits, expected[:, :, : size[0], : size[1]])
