import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.measure import label

from awnet_monai.inference.morphology import bounding_box, fill_slices, largest_pieces

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=3, max_side=8))


@given(MASKS)
def test_the_box_is_scipys(mask):
    (box,) = ndimage.find_objects(mask.view(np.uint8)) or [(slice(0, 1),) * mask.ndim]
    assert bounding_box(mask) == box
    assert bounding_box(mask, (9, 9, 9)) == tuple(slice(0, length) for length in mask.shape)


@given(MASKS)
def test_the_two_largest_pieces_are_kept_whole(mask):
    def sizes(own):
        return sorted(np.bincount(label(own, connectivity=1)[own])[1:])

    kept = largest_pieces(mask, 2)
    assert sizes(kept) == sizes(mask)[-2:] and not (kept & ~mask).any()


@given(MASKS)
def test_each_slice_is_filled_as_scipy_fills_it(mask):
    planes = [ndimage.binary_fill_holes(plane) for plane in np.moveaxis(np.atleast_3d(mask), 2, 0)]
    assert (fill_slices(mask) == np.dstack(planes).reshape(mask.shape)).all()
