import numpy as np
import pytest
import torch
from scipy import ndimage

from awnet_monai import ClusterMapd
from awnet_monai.abdomen.grid import Grid, ScanView


@pytest.mark.parametrize(("shape", "least"), [((8, 24, 20), 1), ((28, 66, 55), 0.85)])
def test_each_voxel_gets_its_likeliest_cluster_however_fine_the_scan(shape, least):
    steps = np.divide((40, 60, 50), shape)
    affine = np.array([[0, -steps[1], 0, 0], [0, 0, steps[2], 0], [steps[0], 0, 0, 0], [0, 0, 0, 1]])
    grid = Grid.over(shape, affine, [(10, 10)] * 3)
    pred = torch.randn(3, *grid.size, generator=torch.Generator().manual_seed(0)).softmax(0)
    view = ScanView(np.zeros(shape), (0, 1), grid, (slice(None),) * 3, torch.ones(1, *grid.size))
    turned = pred.numpy()[:, ::-1].transpose(0, 3, 1, 2)
    fine = [ndimage.zoom(own, np.divide(shape, own.shape), order=1, mode="nearest", grid_mode=True) for own in turned]
    (found,) = ClusterMapd("pred")({"pred": pred, "view": view})["pred"].numpy()
    assert np.mean(found == 1 + np.argmax(fine, 0)) >= least
