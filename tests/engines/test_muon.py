import copy

import pytest
import torch

from awnet_monai import AttentionWNet3D
from awnet_monai.engines.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_it_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    matrix = torch.randn(shape) * torch.logspace(-1, 0, shape[1])
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    middle = u.T @ orthogonalised(torch.stack([matrix, 100 * torch.randn(shape)]))[0] @ v.T
    torch.testing.assert_close(middle, middle.diag().diag(), atol=1e-4, rtol=0)
    assert 0.65 < middle.diag().min() <= middle.diag().max() < 1.2


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon to compare with")
def test_a_kernel_steps_as_torchs_matrix_does_and_resumes():
    network = AttentionWNet3D(1, 2, (4, 8), reconstruction=False)
    kernel = network.encoder.bottom[0].conv.weight
    matrix = kernel.detach().flatten(1).clone().requires_grad_()
    ours, theirs = Muon(network, 0.5), torch.optim.Muon([matrix], 0.1, 0.5)
    ours.param_groups[0]["lr"] = 0.1
    for _ in range(3):
        network(torch.rand(1, 1, 8, 8, 4)).square().mean().backward()
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step()
        theirs.step()
        saved, ours = copy.deepcopy(ours.state_dict()), Muon(network, 0)
        ours.load_state_dict(saved)
    torch.testing.assert_close(kernel.flatten(1), matrix, atol=0.003, rtol=0)
