"""Feed damaged input to the parsing that is our own. Anything but a result or our own error is a fault.

python -m scripts.fuzz TARGET MINUTES
"""

import contextlib
import faulthandler
import itertools
import json
import os
import random
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import nibabel
import nrrd
import numpy as np

from awnet_monai import find_photos, find_volumes
from awnet_monai.errors import AwnetError
from awnet_monai.io.cases.manifest import read_list
from awnet_monai.io.images.volumes import read_volume
from awnet_monai.io.study.study import Study
from tests.samples import AFFINE, NUMBERED, enhanced, save_dicom, slices

WORDS = [
    b"",
    b"0",
    b"-1",
    b"nan",
    b"1e308",
    b"99999999999",
    b"null",
    b"[]",
    b"{}",
    b'"',
    b",",
    b";",
    b"\n",
    b"\\",
    b"\0",
]
WORDS += [b"..", b"/", b"\xff", b"true", b"none", b"x" * 300, b"\\u0000", b"\\ud800"]
NUMBERS = [0, -1, 1, 2, 1e-12, 1e12, 0.5, 65535, "nan", "inf"]
TAGS = ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns", "NumberOfFrames"]
TAGS += ["InstanceNumber", "SeriesNumber", "EchoTime", "RescaleSlope", "SamplesPerPixel", "TriggerTime", "ImageType"]
TAGS += ["SeriesInstanceUID", "MagneticFieldStrength", "BitsStored", "AcquisitionNumber", "PixelData"]


def damaged(content, chance, reach=None):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(max(1, min(reach or len(content), len(content))))
        new = chance.choice([chance.randbytes(1), chance.choice(WORDS), content[chance.randint(0, at) :][:12]])
        content = content[:at] + new + content[at + chance.choice([len(new), 0, 1, 5]) :]
    return content


def misshapen(value, chance):
    """JSON with one value of another kind."""
    if isinstance(value, dict | list) and value and chance.random() < 0.8:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = misshapen(value[key], chance)
        return value
    return chance.choice([None, 1, -1.5, "", "a\0", "\ud800", "x" * 300, [], {}, [value], {"image": value}, True])


def read_all(folder):
    for case in find_volumes(folder):
        assert "Error:" not in str(case.fault), case.fault
        with contextlib.suppress(AwnetError, FileNotFoundError):
            volume = None if case.fault else read_volume(case.image)
            assert volume is None or (volume.array.ndim == 3 and np.isfinite(volume.affine).all())


def series(folder, chance):
    small = NUMBERED[:4, :4, :5]
    datasets = (
        [enhanced([small])] if chance.random() < 0.2 else slices(small) + slices(small + 1)[: chance.choice([0, 1, 5])]
    )
    for _ in range(chance.randint(1, 3)):
        tag, value = chance.choice(TAGS), chance.choices(NUMBERS, k=chance.choice([0, 1, 1, 2, 3, 6]))
        for dataset in chance.choice([datasets, chance.sample(datasets, 1)]):
            with contextlib.suppress(Exception):
                setattr(dataset, tag, value[0] if len(value) == 1 else value or None)
    for number, dataset in enumerate(datasets):
        with contextlib.suppress(Exception):
            path = save_dicom(dataset, folder / chance.choice("aaaab") / f"{number}.dcm")
            if chance.random() < 0.05:
                path.write_bytes(damaged(path.read_bytes(), chance))
    read_all(folder)


@cache
def sound_volumes():
    with tempfile.TemporaryDirectory() as folder:
        nrrd.write(f"{folder}/a", NUMBERED, {"space": "RAS", "space directions": AFFINE[:3, :3], "encoding": "raw"})
        text = b"NDims = 3\nDimSize = 12 10 8\nOffset = 1 2 3\nElementSpacing = 1 2 3\nElementType = MET_FLOAT\n"
        return {
            "a.nii": nibabel.Nifti1Image(NUMBERED, AFFINE).to_bytes(),
            "a.nrrd": b"NRRD0005\ntype" + Path(folder, "a").read_bytes().partition(b"\ntype")[2],
            "a.mha": text + b"AnatomicalOrientation = LPI\nElementDataFile = LOCAL\n" + NUMBERED.tobytes(),
        }


def geometry(folder, chance):
    name, content = chance.choice([*sound_volumes().items()])
    (folder / name).write_bytes(damaged(content, chance, len(content) - NUMBERED.nbytes))
    read_all(folder)


def lists(folder, chance):
    for name in ("a.png", "b.png", "l.png"):
        (folder / name).touch()
    listed = {"training": [{"image": "a.png", "label": {"disc": "l.png"}, "fov": "l.png"}], "test": ["b.png"], "x": [1]}
    manifest = b'Title\ninput;label;subject;pixel_um;split\na.png;l.png;007;"6,5";train\nb.png;;2;;\n'
    name, content = chance.choice(
        [
            ("m.csv", damaged(manifest, chance)),
            ("m.json", damaged(json.dumps(listed).encode(), chance)),
            ("m.json", json.dumps(misshapen(listed, chance)).encode()),
        ]
    )
    (folder / name).write_bytes(content)
    if all(Path(os.path.abspath(case.path)).is_relative_to(folder) for case in read_list(folder / name)):
        find_photos(folder / name)  # and not where a damaged path leads elsewhere


def ledger(folder, chance):
    file = {"path": "a_mask.png", "column": "mask", "holds": ["vessels"], "sums": ["1"]}
    row, review = {"status": "ok", "message": "", "x": 1.5, "settings": "s1"}, {"decision": "accept", "time": 1}
    entry = {"id": "c1", "kind": "retina", "place": "p", "input": "a.png", "files": {"_mask.png": file}, "row": row}
    files = {name: {"path": name} for name in ("results.csv", "provenance.json")}
    summaries = {"files": files, "columns": ["case", "status"], "study": "a", "provenance": {"s1": {}}}
    records = [{"summaries": summaries}, entry | {"review": review, "columns": {"subject": "1"}}]
    saved, kind = {"study": "a", "decisions": {"c1": dict(review)}}, chance.randrange(5)
    records = [misshapen(record, chance) if kind == 3 and chance.random() < 0.6 else record for record in records]
    contents = {
        ".awnet/cases.jsonl": "\n".join(map(json.dumps, records)).encode(),
        "results.csv": b"input,status,case,review,own\na.png,ok,c1,reject,x\n",
        "review-a.json": json.dumps(misshapen(saved, chance) if kind == 4 else saved).encode(),
    }
    (folder / ".awnet").mkdir()
    for at, (name, content) in enumerate(contents.items()):
        (folder / name).write_bytes(damaged(content, chance) if at == kind else content)
    Study(folder, ()).update()


TARGETS = {target.__name__: target for target in (series, geometry, lists, ledger)}


def attempt(target, seed):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(AwnetError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        TARGETS[target](Path(folder), random.Random(seed))


def main(target, minutes):
    faults, end = set(), time.process_time() + 60 * minutes
    for seed in itertools.takewhile(lambda _: time.process_time() < end, itertools.count()):
        faulthandler.dump_traceback_later(20, exit=True)  # a hang is a fault too
        try:
            attempt(target, seed)
        except Exception as error:
            if (fault := f"{type(error).__name__}: {error}"[:40]) not in faults:
                print(f"seed {seed}: {error!r:.200}", flush=True)
            faults.add(fault)
    print(f"{target}: {seed + 1} inputs, {len(faults)} kinds of fault")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], float(sys.argv[2])))
