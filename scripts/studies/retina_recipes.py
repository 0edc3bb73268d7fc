"""Ideas for a better retina model, each tried from the shipped weights and scored on the validation photos."""

from pathlib import Path

import torch
import typer
from monai.losses import DiceCELoss
from monai.losses.cldice import soft_skel

from awnet_monai import AttentionWNet2D, Segmenter, VesselScorer, labelled_photos, load_network
from awnet_monai.inference.frozen import frozen_copy
from awnet_monai.retina.scores import scores_of
from awnet_monai.shipped import find_bundle
from scripts.studies.runs import heading, row, train

SHIPPED = find_bundle("retina") / "models/model.pt"
FLIPS = ([], [2], [3], [2, 3])
DICE_CE = DiceCELoss(include_background=False, softmax=True, squared_pred=True, batch=True)


def loss(logits, label):
    return DICE_CE(logits.float().contiguous(), torch.cat([1 - label, label], 1).contiguous())


def flip_ensemble(network):
    """Its result stands for logits."""
    return lambda x: (sum(network(x.flip(axes)).float().softmax(1).flip(axes) for axes in FLIPS) + 1e-9).log()


def control(network, batch):
    return loss(network(batch["image"]), batch["label"])


def cldice(network, batch):
    logits, label = network(batch["image"]), batch["label"]
    vessel = logits.float().softmax(1)[:, 1:].contiguous()
    ours, theirs = soft_skel(vessel, 5), soft_skel(label, 5)
    precision, recall = ((line * area).sum() / (line.sum() + 1) for line, area in ((ours, label), (theirs, vessel)))
    return loss(logits, label) + 0.3 * (1 - 2 * precision * recall / (precision + recall + 1e-6))


def deep_supervision(network, batch):
    seen = []
    with network.first.register_forward_hook(lambda _, __, decoded: seen.append(decoded[0])):
        logits = network(batch["image"])
    return loss(logits, batch["label"]) + 0.3 * loss(network.head(seen[0]), batch["label"])


def distillation(teacher):
    def objective(network, batch):
        with torch.no_grad():
            taught = teacher(batch["image"]).softmax(1)[:, 1:]
        return loss(network(batch["image"]), (batch["label"] + taught) / 2)

    return objective


def main(chase: Path, hrf: Path, out: Path, epochs: int = 4):
    validation = labelled_photos([chase, hrf], "validation", 0.1)
    sets = [[case for case in validation if case["collection"] == name] for name in ("CHASE-DB1", "HRF")]

    def score(name, network=None, **settings):
        pipeline = Segmenter("retina", geometry=False, **settings).pipeline
        pipeline.network = network or pipeline.network
        pooled = [scores_of(sum(VesselScorer()(pipeline(case))[1] for case in cases)) for cases in sets]
        row(name, *(scores[key] for key in ("f1", "cldice") for scores in pooled))

    heading("Recipe", "CHASE-DB1 F1", "HRF F1", "CHASE-DB1 clDice", "HRF clDice")
    score("shipped")
    for threshold in (0.45, 0.55):
        score(f"threshold {threshold}", threshold=threshold)
    for diameter in (800, 1200):
        score(f"working diameter {diameter}", **{"preprocessing#transforms#2#diameters": [diameter] * 2})
    teacher = flip_ensemble(frozen_copy(load_network(AttentionWNet2D, SHIPPED)))
    score("four flips", flips=True)
    ideas = {"more training": control, "clDice": cldice, "deep supervision": deep_supervision}
    weights = []
    for name, objective in {**ideas, "distillation": distillation(teacher)}.items():
        settings = {"finetune": True, "epochs": epochs, "seed": 0, "train#trainer#objective": objective}
        weights.append(train("retina", [chase, hrf], out / name, **settings) / "models/model.pt")
        score(name, weights=weights[-1])
    states, mean = [torch.load(path) for path in (SHIPPED, *weights)], load_network(AttentionWNet2D, SHIPPED)
    mean.load_state_dict({key: sum(state[key] for state in states) / len(states) for key in states[0]})
    score("mean of the five weights", mean)


if __name__ == "__main__":
    typer.run(main)
