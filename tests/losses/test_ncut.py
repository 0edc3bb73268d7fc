import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from awnet_monai import SoftNCutLoss
from awnet_monai.losses import ncut


def dense_ncut(p, image, radius, sigma_intensity, sigma_spatial, spacing, mask):
    """Eq. 1 and 3 as printed, with the whole matrix."""
    places = torch.ones(p.shape[2:]).nonzero().double() * torch.tensor(spacing, dtype=torch.float64)
    distance = (places[:, None] - places).norm(dim=2)
    losses = []
    for clusters, features, inside in zip(p.flatten(2), image.flatten(2), mask.flatten(1), strict=True):
        unlike = (features.T[:, None] - features.T).square().sum(2)
        w = torch.exp(-unlike / sigma_intensity**2 - distance**2 / sigma_spatial**2) * (distance < radius)
        w = w * inside * inside[:, None]
        losses.append(len(clusters) - sum((k @ w @ k) / (k @ w.sum(1)) for k in clusters))
    return torch.stack(losses).mean()


@given(
    size=st.lists(st.integers(1, 6), min_size=2, max_size=3),
    spacing=st.lists(st.sampled_from([0.5, 1.0, 1.5, 3.0]), min_size=3, max_size=3),
    radius=st.sampled_from([1, 2, 2.6, 4, 20]),
    channels=st.integers(1, 2),
    masked=st.booleans(),
)
def test_value_and_gradient_match_the_dense_matrix(size, spacing, radius, channels, masked):
    logits = torch.randn(2, 3, *size, dtype=torch.float64, requires_grad=True)
    image, mask = torch.rand(2, channels, *size).double(), torch.rand(2, 1, *size) > 0.3 * masked
    mask.flatten(1)[:, 0] = True
    arguments = (radius, 0.3, 2.5, spacing[: len(size)])
    ours = SoftNCutLoss(*arguments)(logits.softmax(1), image, mask if masked else None)
    theirs = dense_ncut(logits.softmax(1), image, *arguments, mask)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in (ours, theirs)))


def test_working_in_chunks_changes_nothing(monkeypatch):
    monkeypatch.setitem(ncut._CHUNK, "cpu", 1)
    p, image = torch.rand(1, 3, 13, 12, 11).double().softmax(1), torch.rand(1, 1, 13, 12, 11).double()
    expected = dense_ncut(p, image, 3, 0.2, 4, (1, 1, 1), torch.ones_like(image))
    torch.testing.assert_close(SoftNCutLoss(radius=3, sigma_intensity=0.2, sigma_spatial=4)(p, image), expected)


@pytest.mark.parametrize(("inside", "expected"), [(1, 2), (0, 3)])
def test_blank_volumes_and_empty_clusters_stay_finite(inside, expected):
    p, blank = torch.zeros(1, 3, 4, 4, 4), torch.zeros(1, 1, 4, 4, 4)
    p[:, 0] = 1
    loss = SoftNCutLoss()(p.requires_grad_(), blank, blank + inside)
    assert loss.item() == pytest.approx(expected)
    assert torch.autograd.grad(loss, p)[0].isfinite().all()


def test_what_is_kept_for_the_gradient_does_not_grow_with_the_radius():
    def kept(radius):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
            SoftNCutLoss(radius)(torch.rand(1, 4, 8, 8, 8, requires_grad=True), torch.rand(1, 1, 8, 8, 8))
        return sum(sizes)

    assert kept(5) == kept(2) < 4 * 4 * 8**3
