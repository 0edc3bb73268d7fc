import pytest
import torch
from torch import nn
from torch.nn import functional

from awnet_monai import AttentionWNet2D
from awnet_monai.inference.frozen import frozen_copy
from awnet_monai.networks.blocks2d import AttentionBlock, ResidualBlock


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def used(module):
    """In evaluation mode, with statistics that are not BatchNorm's neutral first ones."""
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.running_mean.normal_(0, 0.2)
            norm.running_var.uniform_(0.5, 2)
    return module.eval()


def test_the_default_has_the_papers_parameter_count():
    assert count(AttentionWNet2D()) == 1_419_636


def test_each_switch_changes_the_count_by_its_own_parts():
    levels = [10, 20, 40, 80]
    blocks = 4 * levels + [160, 160, 10]
    gates = 2 * sum(2 * (c * c + c + 2 * c) + c + 1 + 2 for c in levels)
    assert count(AttentionWNet2D(attention="type1")) == 1_419_636
    assert count(AttentionWNet2D(share_weights=False)) == 1_419_636 + sum(9 * c * c + c for c in blocks)
    assert count(AttentionWNet2D(batch_norm=False, attention="none")) == 1_419_636 - gates - 2 * sum(blocks)


@pytest.mark.parametrize("size", [(48, 48), (37, 50), (1, 1), (5, 131)])
@pytest.mark.parametrize("halved", [False, True])
def test_any_size_comes_back(size, halved):
    assert AttentionWNet2D(halved=halved).eval()(torch.rand(2, 1, *size)).shape == (2, 2, *size)


@pytest.mark.parametrize("type2", [True, False])
def test_the_attention_equations(type2):
    block, (skip, decoded) = used(AttentionBlock(3, type2)), torch.randn(2, 1, 3, 4, 5)

    def project(layers, x):
        conv, norm = layers
        y = torch.einsum("oi,bihw->bhwo", conv.weight[..., 0, 0], x) + conv.bias
        return ((y - norm.running_mean) / (norm.running_var + norm.eps).sqrt() * norm.weight + norm.bias).movedim(3, 1)

    joined = (project(block.from_skip, skip) + project(block.from_decoded, decoded)).clamp(min=0)
    p = 1 / (1 + torch.exp(-project(block.psi, joined)))
    torch.testing.assert_close(block(skip, decoded), skip * p + decoded if type2 else decoded * p)


def test_the_residual_block_uses_one_convolution_twice():
    block, x = used(ResidualBlock(3, 0.25, True, True)), torch.randn(1, 3, 6, 6)

    def conv(y):
        return functional.conv2d(y, block.first.weight, block.first.bias, padding=1)

    torch.testing.assert_close(block(x), (conv(block.norm(conv(x)).relu()) + x).relu())


@pytest.mark.parametrize(
    "options", [{}, {"share_weights": False, "attention": "type1"}, {"batch_norm": False}, {"halved": True}]
)
def test_the_frozen_copy_computes_the_same(options):
    network, x = used(AttentionWNet2D(widths=(4, 8, 8), **options)), torch.randn(1, 1, 21, 30)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in frozen_copy(network).modules())
    torch.testing.assert_close(frozen_copy(network)(x), network(x), atol=1e-5, rtol=1e-4)
