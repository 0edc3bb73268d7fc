"""The shipped retina bundle beyond its vessels: arteries, veins, landmarks, quality and repeatability."""

from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
import typer

from awnet_monai import Segmenter, find_photos, labelled_photos
from awnet_monai.io.cases.case import Case
from awnet_monai.io.images.photos import read_photo
from scripts.spoils import KINDS, spoilt
from scripts.studies.landmarks import IDRID_DISC, artery_lists, rows_of
from scripts.studies.photos import fives_list
from scripts.studies.runs import dice, evaluate, heading, row
from tests.retina.surrounds import SURROUNDS

app = typer.Typer()

EQUIVALENTS = ("crae_px", "crve_px", "avr")
MAIN = ("vessel_density", "mean_calibre_px", "tortuosity")


@app.command()
def arteries(hrf: Path, hrf_av: Path, out: Path):
    """HRF's test split. The labels' measures use the model's disc."""
    scores = evaluate("retina", artery_lists(hrf.absolute(), hrf_av.absolute(), out), out / "arteries")
    heading("Artery Dice", "Vein Dice")
    row(scores["mean"]["artery_f1"], scores["mean"]["vein_f1"], digits=3)
    heading("Measure", "Photos", "Labels' mean", "Bias, %", "ICC")
    for name in (*EQUIVALENTS, "artery_density", "vein_density"):
        own = scores["agreement"][name]
        row(
            f"`{name}`",
            own["cases"],
            f"{own['label']:.5g}",
            f"{100 * own['bias'] / own['label']:+.1f}",
            own["icc"],
            digits=2,
        )


@app.command()
def landmarks(idrid: Path, others: list[Path]):
    """IDRiD's test split, and how many photos of the OTHERS have a disc."""
    segment, dices, errors, eyes = Segmenter("retina", structures=["disc", "fovea"]), [], [], []
    for own in (own for own in rows_of(idrid / "landmarks.csv") if own["split"] == "test"):
        result = segment(idrid / "images" / f"{own['image']}.jpg")
        if (label := idrid / "disc" / f"{own['image']}.png").exists():
            dices.append(dice(result.masks["disc"], read_photo(label)[..., 0] > 0))
        if own["fovea_x"]:
            errors.append(np.hypot(*(result.measures[key] - float(own[key]) for key in ("fovea_x", "fovea_y"))))
            eyes.append(result.measures["eye"] == ("right" if float(own["disc_x"]) > float(own["fovea_x"]) else "left"))
    heading("Disc Dice", "Worst", "Fovea within a disc radius", "Right side")
    near = np.count_nonzero(np.less(errors, IDRID_DISC / 2))
    row(
        f"{np.mean(dices):.3f} ({len(dices)} photos)",
        min(dices),
        f"{near} of {len(errors)}",
        f"{sum(eyes)} of {len(eyes)}",
        digits=3,
    )
    heading("Photos", "Disc found", "And not doubtful")
    for folder in others:
        found = [segment(case.path) for case in find_photos(folder) if case.path.suffix.lower() == ".jpg"]
        counts = (
            sum(own.mask.any() for own in found),
            sum(not any(r.startswith("disc:") for r in own.reasons) for own in found),
        )
        row(folder, *(f"{count} of {len(found)}" for count in counts))


def held_out(chase, hrf, fives, out):
    return [case for data in (chase, hrf, fives_list(fives, out)) for case in labelled_photos(data, "test")]


@app.command()
def copies(chase: Path, hrf: Path, fives: Path, out: Path):
    """How far the equivalents move when a test photo is halved, compressed or turned."""
    segment, moves = Segmenter("retina"), defaultdict(list)
    for case in held_out(chase, hrf, fives, out):
        photo = read_photo(case.path)
        side = max(photo.shape)
        turn = cv2.getRotationMatrix2D((photo.shape[1] / 2, photo.shape[0] / 2), 30, 1)
        turn[:, 2] += (side - np.array(photo.shape[1::-1])) / 2
        changed = {
            "halved": cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
            "JPEG 75": cv2.imdecode(cv2.imencode(".jpg", photo[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])[1], 1)[
                ..., ::-1
            ],
            "turned 30°": cv2.warpAffine(photo, turn, (side, side), flags=cv2.INTER_CUBIC),
        }
        clean = segment(photo).measures
        for kind, copy in changed.items():
            scale, found = 1 + (kind == "halved"), segment(copy).measures
            moves[kind].append([found[n] * (scale if n != "avr" else 1) / clean[n] - 1 for n in EQUIVALENTS])
    heading("Copy", "Photos", *(f"`{name}`: median move, %; under 3%" for name in EQUIVALENTS))
    for kind, own in moves.items():
        sizes = 100 * np.abs([move for move in own if np.isfinite(move).all()])
        row(kind, len(sizes), *(f"{np.median(size):.1f}; {np.count_nonzero(size < 3)}" for size in sizes.T))


@app.command()
def surrounds(chase: Path, hrf: Path, fives: Path, out: Path):
    """How far the measures move when a test photo's field stays as it is, and only what is around it changes."""
    analysis, moves = Segmenter("retina").analysis, defaultdict(list)
    trees = "total_length_px", "fractal_dimension", "branch_points", "branching_angle", "artery_density", "vein_density"
    for case in held_out(chase, hrf, fives, out):
        clean = analysis(Case(photo := read_photo(case.path)))
        for kind in ("captioned", "dim", "navy", "white", "noisy", "on grey"):
            found = analysis(Case(SURROUNDS[kind](photo, clean.subject.fov)[0])).segmentation.measures
            for name in ("fov_diameter_px", "disc_diameter_px", *MAIN, *trees, *EQUIVALENTS):
                if np.isfinite(own := clean.segmentation.measures[name]):
                    moves[name].append(100 * abs(found[name] / own - 1))
    heading("Measure", "Within 2%", "Median move, %", "Greatest, %")
    for name, own in moves.items():
        row(f"`{name}`", f"{np.less_equal(own, 2).sum()} of {len(own)}", np.nanmedian(own), np.nanmax(own), digits=1)


@app.command()
def quality(chase: Path, hrf: Path, fives: Path, out: Path):
    """Each test photo with each fault, at a random strength. HRF's are first brought to a third of their size."""
    analysis, random = Segmenter("retina", structures="vessels").analysis, np.random.default_rng(0)
    counts = defaultdict(Counter)
    for case in held_out(chase, hrf, fives, out):
        photo = read_photo(case.path)
        photo = (
            cv2.resize(photo, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA) if len(photo) > 2000 else photo
        )
        clean = analysis(Case(photo))
        counts["clean"].update(photos=1, ok=not clean.segmentation.doubts)
        for kind in KINDS:
            result = analysis(Case(spoilt(clean.subject, kind, random.random(), random.integers(2**31)))).segmentation
            is_off = not all(abs(result.measures[n] / clean.segmentation.measures[n] - 1) <= 0.1 for n in MAIN[:2])
            for key in (kind, "all spoilt"):
                counts[key].update(photos=1, ok=not result.doubts, wrong=is_off and not result.doubts)
    heading("Fault", "Photos", "`ok`", "`ok` with density or calibre over 10% off")
    for kind, own in counts.items():
        row(kind, own["photos"], own["ok"], own["wrong"])


@app.command()
def repeats(ridb: Path):
    """ICC(1,1) among each person's photos that are ok, since their number varies."""
    segment, people, total = Segmenter("retina"), defaultdict(list), 0
    for total, case in enumerate(find_photos(ridb), 1):  # noqa: B007
        if (result := segment(case.path)).findings.status("vessels") == "ok":
            people[case.path.stem.partition("_")[2]].append(result.measures)
    heading("Measure", f"Photos, of {total}", "ICC", "Within-person variation, %")
    for name in (*MAIN, *EQUIVALENTS):
        groups = [own for shots in people.values() if len(own := [s[name] for s in shots if np.isfinite(s[name])])]
        sizes, values = np.array([*map(len, groups)]), np.concatenate(groups)
        between = sizes @ (np.array([*map(np.mean, groups)]) - values.mean()) ** 2 / (len(groups) - 1)
        within = sum(np.var(own) * len(own) for own in groups) / (len(values) - len(groups))
        usual = (len(values) - sizes @ sizes / len(values)) / (len(groups) - 1)
        spread = 100 * within**0.5 / (values.mean() - (name == "tortuosity"))
        row(
            f"`{name}`",
            len(values),
            float((between - within) / (between + (usual - 1) * within)),
            f"{spread:.1f}",
            digits=2,
        )


if __name__ == "__main__":
    app()
