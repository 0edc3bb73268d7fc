"""The other features, each at a size that the caller gives."""

import io
import shutil

import numpy as np

import awnet_monai
from awnet_monai.io.study.ledger import Ledger
from scripts.benchmarks.paths import cohort, liver, photo, retina
from tests.samples import fundus, save, slices


def photos(folder, device, count):
    return retina(folder, device, count)


def thin_slices(folder, device, depth):
    return liver(folder, device, 1, depth)


def seg(folder, device, depth):
    return liver(folder, device, 1, depth, "dicom-seg")


def evaluation(folder, device, count):
    label = awnet_monai.segment("retina", photo()).mask
    for number in range(count):
        save(photo(), folder / f"in/images/{number}.png")
        save(label, folder / f"in/labels/{number}.png")
    return cohort("retina", folder, device, "evaluate", report=True)


def scanning(folder, device, count):
    series = []
    for dataset in slices(np.ones((16, 16, 50)), SeriesInstanceUID="1.2.3.1000000"):
        dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
        series.append(buffer.getvalue())
    for number in range(count // len(series)):
        (folder / str(number)).mkdir()
        for at, content in enumerate(series):
            (folder / f"{number}/{at}").write_bytes(content.replace(b"1.2.3.1000000", b"1.2.3.1%06d" % number))
    return lambda: len(awnet_monai.find_volumes(folder))


def report(folder, device, count):
    rows = [{"input": f"{n}.png", "status": "ok", **{f"m{k}": n / (k + 1) for k in range(7)}} for n in range(count)]
    page = awnet_monai.Report(awnet_monai.Segmenter("retina").model)
    return lambda: page(rows, "", Ledger(folder), folder / "report.html")


def many(folder, device, count, again=False):
    """Tiny photos, measured from masks, so that what grows is the bookkeeping."""
    first = save(image := fundus(64, 64), folder / "a.png"), save(image[..., 1] < 60, folder / "b.png")
    for kind, path in zip(("in", "masks"), first, strict=True):
        (folder / kind).mkdir()
        for number in range(count):
            shutil.copyfile(path, folder / kind / f"{number}.png")
    settings = {"masks": folder / "masks", "geometry": False, "structures": "vessels"}
    if again:
        cohort("retina", folder, device, "measure", **settings)()
    return cohort("retina", folder, device, "measure", not again, **settings)


def rerun(folder, device, count):
    return many(folder, device, count, again=True)
