"""Small inputs whose right answers are known."""

from functools import cache

import cv2
import nibabel
import numpy as np
import pydicom
import skimage.data
from PIL import Image
from pydicom import uid

from scripts.phantom import phantom

# Each voxel's value is 1 + its index, so any scrambling shows.
NUMBERED = np.arange(1, 961, dtype=np.float32).reshape(12, 10, 8)
AFFINE = nibabel.affines.from_matvec(np.diag([-1.5, -2, 5]), [20, -30, -40])
PATIENT = "Secretname^Hidden"

TINY_RETINA = {"epochs": 2, "epoch_length": 3, "patch_size": 32, "widths": [4, 8], "val_fraction": 0.3}
TINY_LIVER = {"epochs": 1, "epoch_length": 4, "widths": [4, 8], "cluster_widths": [4, 8], "cluster_count": 4}
TINY_LIVER |= {"background": 1, "fold": 1}
TINY_LIVER |= {"features": "null", "least_match": 0, "least_confidence": 0, "spacing": [[5, 5], [5, 5], [8, 10]]}


@cache
def fundus(width=540, height=512):
    """The real photograph that scikit-image ships, cut so that it is not square."""
    return cv2.resize(skimage.data.retina(), (width, width), interpolation=cv2.INTER_AREA)[:height].copy()


def drawn_fundus(seed, size=96):
    """A lit disc with dark strokes, and those strokes."""
    random = np.random.default_rng(seed)
    disc = cv2.circle(np.zeros((size, size + 8), np.uint8), (size // 2 + 4, size // 2), size // 2 - 3, 1, -1)
    vessels = np.zeros_like(disc)
    for _ in range(5):
        cv2.line(vessels, *random.integers(0, size, (2, 2)).tolist(), 1, 2)
    photo = (1 - 0.35 * vessels[..., None]) * [200, 110, 50] + random.normal(0, 3, (*disc.shape, 3))
    return (photo * disc[..., None]).clip(0, 255).astype(np.uint8), (vessels * disc).astype(bool)


def save(array, path, affine=AFFINE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.name.endswith(".nii.gz"):
        nibabel.save(nibabel.Nifti1Image(array.astype(np.uint8) if array.dtype == bool else array, affine), path)
    else:
        Image.fromarray(array.astype(np.uint8) * 255 if array.dtype == bool else array).save(path, **options)
    return path


def photo_set(folder, count=4):
    for number in range(count):
        photo, vessels = drawn_fundus(number)
        save(photo, folder / f"images/{number}.png")
        save(vessels, folder / f"labels/{number}.png")
    return folder


def scan_set(folder, count=3):
    for number in range(count):
        scan, liver, affine = phantom(number, (4, 4, 8))
        save(scan, folder / f"images/{number}.nii.gz", affine)
        save(liver, folder / f"labels/{number}.nii.gz", affine)
    return folder


def dicom(pixels, kind=uid.MRImageStorage, **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.SOPClassUID, dataset.Modality, dataset.PatientName, dataset.PatientID = kind, "MR", PATIENT, "SECRET-42"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.FrameOfReferenceUID = "1.2.3", "1.2.3.1", "1.2.3.9"
    model = tags.pop("PhotometricInterpretation", "MONOCHROME2")
    dataset.set_pixel_data(np.ascontiguousarray(pixels), model, 8 * pixels.itemsize)
    dataset.update(tags)
    return dataset


def save_dicom(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def fundus_dicom(pixels, **tags):
    tags = {"Modality": "OP", "PhotometricInterpretation": "RGB", **tags}
    return dicom(pixels, uid.OphthalmicPhotography8BitImageStorage, **tags)


def _geometry(affine, index):
    lps = np.diag([-1, -1, 1, 1]) @ affine
    steps = np.linalg.norm(lps[:3, :2], axis=0)
    return {
        "ImagePositionPatient": (lps @ [0, 0, index, 1])[:3].round(5).tolist(),
        "ImageOrientationPatient": (lps[:3, :2] / steps).T.ravel().round(8).tolist(),
        "PixelSpacing": steps[::-1].round(6).tolist(),
    }


def slices(array=NUMBERED, affine=AFFINE, **tags):
    """A classic series. Its thickness is not its step, as in CHAOS."""
    return [
        dicom(array[..., k].T.astype(np.uint16), **{**_geometry(affine, k), "SliceThickness": 1, **tags})
        for k in range(array.shape[2])
    ]


def save_series(datasets, folder, name="{}.dcm"):
    for number, dataset in enumerate(datasets):
        save_dicom(dataset, folder / name.format(number))
    return folder


def enhanced(arrays, affine=AFFINE, order=None):
    """One multi-frame file, with an echo for each array."""

    def item(**tags):
        dataset = pydicom.Dataset()
        dataset.update(tags)
        return [dataset]

    frames = [(echo, k) for k in order or range(arrays[0].shape[2]) for echo in range(len(arrays))]
    first = _geometry(affine, 0)
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=first["ImageOrientationPatient"]),
        PixelMeasuresSequence=item(PixelSpacing=first["PixelSpacing"], SliceThickness=1),
    )
    own = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=_geometry(affine, k)["ImagePositionPatient"]),
            MREchoSequence=item(EffectiveEchoTime=2.3 * (echo + 1)),
        )[0]
        for echo, k in frames
    ]
    pixels = np.stack([arrays[echo][..., k].T for echo, k in frames]).astype(np.uint16)
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": own}
    return dicom(pixels, uid.EnhancedMRImageStorage, **groups)


def canonical(array, affine):
    image = nibabel.as_closest_canonical(nibabel.Nifti1Image(np.asarray(array, np.float32), affine))
    return np.asarray(image.dataobj), image.affine


def assert_same_in_space(array, affine, expected, expected_affine, atol=1e-3):
    (array, affine), (expected, expected_affine) = canonical(array, affine), canonical(expected, expected_affine)
    np.testing.assert_allclose(array, expected, atol=atol, rtol=1e-5)
    np.testing.assert_allclose(affine, expected_affine, atol=atol)


def toy_photo(seed, size=96):
    """Three structures that a tiny network can learn: dark strokes, a bright disc that they cross, and blue spots."""
    random = np.random.default_rng(seed)
    photo, vessels = drawn_fundus(seed, size)
    disc, spots = np.zeros((2, *vessels.shape), np.uint8)
    cv2.circle(disc, random.integers(35, 62, 2).tolist(), 9, 1, -1)
    for centre in random.integers(25, 72, (4, 2)).tolist():
        cv2.circle(spots, centre, 3, 1, -1)
    photo = photo * (1 + disc[..., None] * [0.2, 0.9, 0]) + spots[..., None] * [0, 0, 150]
    return photo.clip(0, 255).astype(np.uint8), {"vessels": vessels, "disc": disc > 0, "blue_spot": spots > 0}


def toy_scan(seed):
    """The phantom, with a map of its liver (1) and of two bright balls (2 and 3)."""
    scan, liver, affine = phantom(seed, (6, 6, 10))
    labels, places = liver.astype(np.uint8), np.moveaxis(np.indices(scan.shape), 0, -1) * [6, 6, 10]
    for number, centre, brightness in ((2, (100, 130, 140), 120), (3, (150, 190, 60), 560)):
        ball = np.linalg.norm(places - centre - np.random.default_rng(seed).uniform(-8, 8, 3), axis=-1) < 32
        scan[ball], labels[ball] = brightness + scan[ball] / 20, number
    return scan, labels, affine
