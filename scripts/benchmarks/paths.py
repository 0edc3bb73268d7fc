"""The main paths, and the baseline of each."""

import itertools
import shutil
import sys
import time

import cv2
import numpy as np
import torch
from monai import transforms
from monai.inferers import sliding_window_inference
from scipy import ndimage
from torch.nn import functional

import awnet_monai
from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from awnet_monai.engines.program import keep_freed_memory
from scripts.phantom import EXTENT_MM, phantom
from tests.helpers import dice, read
from tests.samples import fundus, save, save_series, slices

PHOTOS, STRIDE_PHOTOS, SCANS, STEPS = 24, 2, 12, 30
SPACING = EXTENT_MM / (256, 256, 26)
CROP = [112, 80, 24]  # of a training scan, for both contenders


def photo():
    return cv2.copyMakeBorder(fundus(550, 550), 17, 17, 7, 8, cv2.BORDER_CONSTANT)


def cohort(task, folder, device, name="inference", afresh=True, overlays=(), **settings):
    """Runs the config on ``folder / "in"``, as the command does once it has started."""
    settings = {"dataset_dir": folder / "in", "output_dir": folder / "out", "device": device, **settings}

    def run():
        if afresh:
            shutil.rmtree(folder / "out", ignore_errors=True)
        config = open_config(find_bundle(task), name, overlays, settings)
        for step in ("initialize", "run"):
            config.get_parsed_content(step)

    return run


def retina(folder, device, count=PHOTOS, geometry=True, structures="auto"):
    for number in range(count):
        save(np.roll(photo(), number % 7, 0), folder / f"in/{number}.png")
    return cohort("retina", folder, device, geometry=geometry, structures=structures)


def as_in_a_bundle(ours):
    if ours:
        keep_freed_memory()


def stride_5(folder, device, ours):
    """The paper's network and preprocessing on both sides. The result is the probability in the field of view."""
    fitted = {"contrast": "clahe", "diameters": None, "window": 48, "stride": 5, "threshold": 0.5}
    awnet_monai.save_model(awnet_monai.AttentionWNet2D(), folder / "model.pt", fitted)
    pipeline = awnet_monai.Segmenter(
        "retina", weights=folder / "model.pt", device=device, structures="vessels"
    ).analysis.pipeline
    data = pipeline.preprocessing({"image": photo()})
    for number in range(STRIDE_PHOTOS):
        save(photo(), folder / f"in/{number}.png")
    segment = cohort(
        "retina", folder, device, weights=folder / "model.pt", probability=True, geometry=False, structures="vessels"
    )

    def run():
        segment()
        return read(folder / "out/0_probability.png")[data["subject"].fov] / 65535

    @torch.no_grad()
    def monais():
        image, overlap = data["image"][None].to(device), 1 - 5.01 / 48
        averaged = sliding_window_inference(image, 48, 64, lambda x: pipeline.network(x).softmax(1), overlap)
        return averaged[0, 1].cpu().numpy()[data["view"].inside[0].numpy()]

    return run if ours else monais


def shifted_copies(p, image, radius=4, sigma_intensity=0.05, sigma_spatial=4):
    reach, association, volume = radius - 1, 0, 0
    padded_p, padded_image, inside = (functional.pad(x, [reach] * 6) for x in (p, image, torch.ones_like(image)))
    for offset in itertools.product(range(-reach, reach + 1), repeat=3):
        if (distance := np.linalg.norm(offset)) < radius:
            box = (..., *(slice(reach + at, reach + at + n) for at, n in zip(offset, p.shape[2:], strict=True)))
            exponent = ((image - padded_image[box]) / sigma_intensity) ** 2 + (distance / sigma_spatial) ** 2
            weighted = p * (torch.exp(-exponent.clamp(max=60)) * inside[box])
            association = association + (weighted * padded_p[box]).sum((2, 3, 4))
            volume = volume + weighted.sum((2, 3, 4))
    return (p.shape[1] - (association / volume).sum(1)).mean()


def ncut(folder, device, ours):
    image = torch.from_numpy(phantom(spacing=EXTENT_MM / (128, 128, 16))[0].T / 800).contiguous()[None, None].to(device)
    p = torch.randn(1, 15, 16, 128, 128).softmax(1).to(device).requires_grad_()
    loss = awnet_monai.SoftNCutLoss(radius=4) if ours else shifted_copies
    loss(p[..., :5, :5], image[..., :5, :5]).backward()  # so that loading torch's own code is not counted as memory

    def run():
        torch.autograd.grad(value := loss(p, image), p)
        return value.item()

    return run


def pydensecrf(probabilities, image, crf):
    from pydensecrf import densecrf, utils

    field = densecrf.DenseCRF(image.size, len(probabilities))
    field.setUnaryEnergy(utils.unary_from_softmax(probabilities))
    smoothness = utils.create_pairwise_gaussian(crf.smoothness_mm / SPACING, image.shape)
    appearance = utils.create_pairwise_bilateral(crf.appearance_mm / SPACING, crf.appearance_intensity, image)
    field.addPairwiseEnergy(smoothness, compat=crf.smoothness_weight)
    field.addPairwiseEnergy(appearance, compat=crf.appearance_weight)
    return np.asarray(field.inference(crf.iterations)).reshape(probabilities.shape)


def crf(folder, device, ours, labels):
    """The guess is the phantom's liver, out of place, blurred and noisy."""
    as_in_a_bundle(ours)
    scan, liver, _ = phantom(spacing=SPACING)
    image, field = np.ascontiguousarray(scan / scan.max()), awnet_monai.DenseCRF()
    truth = np.where(liver, 0, 1 + np.minimum(image * (labels - 1), labels - 2).astype(int))
    guess = ndimage.gaussian_filter(np.eye(labels, dtype=np.float32)[np.roll(truth, 3, 0)], (3, 3, 0.5, 0))
    guess = (3 * torch.from_numpy(guess).movedim(3, 0) + torch.randn(labels, *image.shape)).softmax(0).contiguous()
    if ours:
        guess, image = guess.to(device), torch.from_numpy(image).to(device)
        return lambda: field(guess, image, SPACING).cpu().numpy()
    return lambda: pydensecrf(guess.numpy(), image, field)


def liver_dice(probabilities):
    return dice(probabilities.argmax(0) == 0, phantom(spacing=SPACING)[1])


def liver(folder, device, count=SCANS, depth=26, format="nifti"):
    for number in range(count):
        scan, _, affine = phantom(number, EXTENT_MM / (256, 256, depth))
        save_series(slices(scan, affine, SeriesInstanceUID=f"1.{number}"), folder / f"in/{number}")
    return cohort("liver", folder, device, format=format)


def liver_baseline(folder, device):
    scan = phantom(spacing=SPACING)[0]
    image, network = np.ascontiguousarray(scan / scan.max()), awnet_monai.AttentionWNet3D().eval().to(device)

    @torch.no_grad()
    def run():
        probabilities = network(torch.from_numpy(image)[None, None].to(device))[0].softmax(0).cpu().numpy()
        pydensecrf(probabilities, image, awnet_monai.DenseCRF())

    return run


def stock_transforms(task):
    keys, intensity = ["image", "label"], {"keys": "image"}
    if task == "retina":
        return [
            transforms.RandSpatialCropd(keys, 384),
            transforms.RandAffined(keys, (192, 192), 1, np.pi, scale_range=0.3, padding_mode="zeros"),
            transforms.RandFlipd(keys, 0.5, 0),
            transforms.RandCoarseDropoutd(**intensity, holes=8, spatial_size=8, prob=0.25),
            transforms.RandGaussianSmoothd(**intensity, prob=0.3),
            transforms.RandGaussianNoised(**intensity, prob=0.25),
            transforms.RandScaleIntensityd(**intensity, factors=0.4, prob=0.75, channel_wise=True),
            transforms.RandBiasFieldd(**intensity, prob=0.75),
        ]
    warp = {"prob": 1, "rotate_range": (0, 0, 0.2), "scale_range": [0.14] * 3, "spatial_size": CROP}
    return [
        transforms.Rand3DElasticd(keys, (5, 7), (50, 150), **warp),
        transforms.RandHistogramShiftd(**intensity, prob=0.15),
        transforms.RandGaussianSmoothd(**intensity, prob=0.2),
        transforms.RandAdjustContrastd(**intensity, prob=0.85, gamma=(0.7, 1.4)),
        transforms.RandBiasFieldd(**intensity, prob=0.85),
        transforms.RandGaussianNoised(**intensity, prob=0.85, std=0.03),
    ]


def training(folder, device, ours, task):
    """The result is the share of the time spent waiting for data."""
    as_in_a_bundle(ours)
    scan, organ, affine = phantom(spacing=SPACING)
    image, label = (fundus(1000, 960), fundus(1000, 960)[..., 1] < 60) if task == "retina" else (scan, organ)
    ending = ".png" if task == "retina" else ".nii.gz"
    case = {"image": save(image, folder / f"a{ending}", affine), "label": save(label, folder / f"b{ending}", affine)}
    settings = {"train#dataset#data": [case], "validate#dataset#data": [], "finetune": False, "device": device}
    settings |= {"epochs": 1, "epoch_length": STEPS, "output_dir": folder, "train#handlers": []}
    if task == "liver":
        settings |= {"augmentations#0#size": CROP, "augmentations#0#partial": 0, "augmentations#0#slice_mm": None}
    config = open_config(find_bundle(task), "train", (), settings)
    trainer = config.get_parsed_content("train#trainer")
    trainer.dataset.load()
    trainer.set_up()
    if not ours:
        trainer.dataset.transform = transforms.Compose(stock_transforms(task))
        network = config.get_parsed_content("network_def", lazy=False).to(device)
        optimizer = torch.optim.AdamW(network.parameters())

    def plain_step(batch):
        optimizer.zero_grad()
        trainer.objective(network, {key: batch[key].contiguous().to(device) for key in ("image", "label")}).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimizer.step()

    def run():
        batches, waiting, began = iter(trainer.state.dataloader), 0, time.perf_counter()
        for trainer.state.iteration in range(1, STEPS + 1):  # noqa: B020
            start = time.perf_counter()
            batch = next(batches)
            waiting += time.perf_counter() - start
            trainer._iteration(trainer, batch) if ours else plain_step(batch)
        return waiting / (time.perf_counter() - began)

    return run


def measuring(folder, device, ours):
    """Arteries and veins of one photo, from the same masks."""
    from scripts.studies.pvbm import theirs

    sys.setrecursionlimit(100_000)
    result, measure = awnet_monai.segment("retina", image := fundus(1000, 1000)), awnet_monai.Measurer("retina")
    masks = {name: result.masks[name] for name in ("artery", "vein", "disc")}
    x, y, diameter = (round(result.measures[key]) for key in ("disc_x", "disc_y", "disc_diameter_px"))
    reach = np.hypot(*(np.indices(image.shape[:2]) - np.reshape([y, x], (2, 1, 1)))) / diameter
    if ours:
        return lambda: measure(image, masks).measures
    return lambda: [theirs(masks[name], x, y, diameter // 2, reach, name == "artery") for name in ("artery", "vein")]
