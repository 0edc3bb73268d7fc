import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from torch.nn import functional

from awnet_monai.inference.separable import blur, resize


@given(st.tuples(*[st.integers(5, 17)] * 3))
def test_enlarging_is_trilinear(size):
    x = torch.rand(2, 5, 4, 3)
    torch.testing.assert_close(resize(x, size), functional.interpolate(x[None], size, mode="trilinear")[0])


def test_shrinking_is_by_area():
    x = torch.rand(1, 12, 8, 6)
    torch.testing.assert_close(resize(x, (4, 4, 6)), functional.avg_pool3d(x, (3, 2, 1)))


def test_blurring_is_scipys_inside():
    x = torch.rand(30, 30)
    expected = ndimage.gaussian_filter(x.numpy(), (1, 2), truncate=5)
    np.testing.assert_allclose(blur(x, (1, 2))[10:20, 10:20], expected[10:20, 10:20], atol=1e-5)
