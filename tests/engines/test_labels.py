from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from awnet_monai import LoadLabelsd, declare
from awnet_monai.engines.training.labels import resample_label
from awnet_monai.errors import InputError
from awnet_monai.io.labels.reader import Labels

SHAPE = (120, 3, 2)


def rows(start, stop, order="C"):
    mask = np.zeros(SHAPE, bool, order)
    mask[start:stop] = True
    return mask


def loaded(labels, activation="softmax"):
    def reader(*_):
        return labels

    grid = {"window": 8, "stride": 8, "spacing": [None] * 3, "body_only": False}
    reader.model = declare("liver", ["liver", "cyst", "spleen"], activation=activation, **grid)
    data = {"case": SimpleNamespace(labels="some"), "subject": SimpleNamespace(shape=SHAPE)}
    return LoadLabelsd("label", reader)(data)["label"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("activation", "share"), [("softmax", 0.5), ("sigmoid", 1)])
def test_structures_share_a_border_only_under_softmax(order, activation, share):
    labels = Labels({"liver": rows(0, 60, order), "spleen": rows(59, 120, order)}, {"spleen": rows(0, 2, order)})
    expected = [[1] * 59 + [share] + [0] * 60, [np.nan] * 120, [np.nan] * 2 + [0] * 57 + [share] + [1] * 60]
    np.testing.assert_array_equal(loaded(labels, activation), np.tile(np.reshape(expected, (3, -1, 1, 1)), SHAPE[1:]))


def test_a_real_overlap_is_refused_under_softmax():
    with pytest.raises(InputError, match="liver and spleen overlap"):
        loaded(Labels({"liver": rows(0, 60), "spleen": rows(50, 120)}))


def test_a_new_pixel_is_the_mean_of_its_known_part_if_that_is_most_of_it():
    label = np.array([[1, 0, np.nan, 1, np.nan, np.nan], [np.nan] * 6, [1, 1, 0, 0, 0, 0]], np.float32)
    small = resample_label(label, lambda channel: functional.avg_pool1d(torch.from_numpy(channel)[None], 3)[0])
    np.testing.assert_allclose(small, [[0.5, np.nan], [np.nan] * 2, [2 / 3, 0]], rtol=1e-6)
