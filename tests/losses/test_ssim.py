import numpy as np
import torch
from skimage.metrics import structural_similarity

from awnet_monai.losses.ssim import ssim_map


def test_ssim_is_scikit_images_away_from_the_border():
    x = torch.rand(20, 22, 19)
    y = (x + 0.3 * torch.randn_like(x)).clamp(0, 1)
    options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False, "full": True}
    _, expected = structural_similarity(x.numpy(), y.numpy(), **options)
    inner = np.s_[7:-7, 7:-7, 7:-7]
    np.testing.assert_allclose(ssim_map(x[None, None], y[None, None])[0, 0][inner], expected[inner], atol=1e-3)


def test_a_thin_or_blank_volume_is_like_itself():
    for volume in (torch.rand(1, 1, 9, 9, 2), torch.zeros(1, 1, 3, 3, 3)):
        np.testing.assert_allclose(ssim_map(volume, volume), 1, atol=1e-4)
