import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.inferers import sliding_window_inference

from awnet_monai import AttentionWNet2D, AwnetError, OverlapInferer


@torch.no_grad()
def monais(image, network, window, stride):
    overlap = 1 - (stride + 0.01) / window if stride < window else 0
    return sliding_window_inference(image, window, 64, lambda x: network(x).softmax(1), overlap=overlap)


@given(size=st.lists(st.integers(7, 18), min_size=2, max_size=3), window=st.integers(4, 7), stride=st.integers(2, 4))
def test_averaging_is_monais(size, window, stride):
    network = (torch.nn.Conv2d if len(size) == 2 else torch.nn.Conv3d)(2, 3, 3, padding=1)
    image = torch.randn(2, 2, *size)
    ours = OverlapInferer(window, stride, "float32")(image, network)
    torch.testing.assert_close(ours, monais(image, network, window, stride))


def test_the_papers_windows_give_monais_result_inside_the_field_of_view():
    network, image = AttentionWNet2D(widths=(4, 4, 4)).eval(), torch.rand(1, 1, 60, 130)
    image[..., 60:] = 0
    ours = OverlapInferer(48, 5, "float32", frozen=True)(image, network)
    torch.testing.assert_close(ours[..., :60], monais(image, network, 48, 5)[..., :60])
    assert not ours[..., 110:].any()


def test_with_flips_a_mirror_image_gets_the_mirrored_result():
    network, image, infer = (
        torch.nn.Conv2d(1, 2, 3, padding=1),
        torch.randn(1, 1, 9, 11),
        OverlapInferer(6, 4, flips=True),
    )
    torch.testing.assert_close(infer(image.flip(3), network), infer(image, network).flip(3))
    torch.testing.assert_close(infer(image, network).sum(1), torch.ones(1, 9, 11))


def test_a_stride_that_leaves_gaps_is_refused():
    with pytest.raises(AwnetError, match="stride"):
        OverlapInferer(4, 5)(torch.ones(1, 1, 9, 9), torch.nn.Identity())


def test_the_second_look_averages_with_the_negative():
    image = torch.tensor([0.0, 0.25, 0.9, 1.0]).expand(1, 1, 2, 4)
    averaged = OverlapInferer(2, 1, "float32", activation="sigmoid", second_look=True)(image, lambda x: 4 * x)
    looks = torch.tensor([[0, 1, 3.6, 4], [0, 3, 0.4, 0.004]])
    torch.testing.assert_close(averaged, looks.sigmoid().mean(0).expand(1, 1, 2, 4))
