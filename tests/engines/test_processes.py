"""Two CPU processes on loopback."""

import pytest
import torch

from tests.helpers import ENV, LIVER, RETINA, free_port, results, run
from tests.samples import TINY_LIVER, TINY_RETINA, fundus, photo_set, save, scan_set

pytestmark = pytest.mark.slow

# monai.bundle, but each rank keeps the weights that its epochs end with, and owns up to saving a checkpoint.
SPY = """
import os, pathlib, runpy, torch
from awnet_monai.engines.training import trainer

rank, save, end = os.environ["RANK"], trainer.save_tensors, trainer.Trainer._end_epoch
trainer.save_tensors = lambda *arguments: (pathlib.Path(f"saved{rank}").touch(), save(*arguments))
trainer.Trainer._end_epoch = lambda t: (torch.save(dict(t.network.named_parameters()), f"weights{rank}"), end(t))
runpy.run_module("monai.bundle", run_name="__main__")
"""
# awnet, but each rank notes the cases that it runs.
COUNTER = """
import os
from awnet_monai import Pipeline, cli

real = Pipeline.__call__
Pipeline.__call__ = lambda p, case: print(case, file=open("done" + os.environ["RANK"], "a")) or real(p, case)
cli.main()
"""


def torchrun(folder, *command):
    launcher = ["torchrun", "--nproc_per_node=2", "--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    return run(*launcher, *command, cwd=folder, env={**ENV, "GLOO_SOCKET_IFNAME": "lo"})


@pytest.mark.parametrize("bundle", [RETINA, LIVER], ids=["retina", "liver"])
def test_ranks_end_with_equal_weights_and_one_writes(tmp_path, bundle):
    data, settings = photo_set(tmp_path / "data"), TINY_RETINA
    if bundle == LIVER:
        data, settings = scan_set(tmp_path / "scans", 2), {**TINY_LIVER, "clusters": [1, 2, 3, 4]}
    (tmp_path / "spy.py").write_text(SPY)
    configs = [str(bundle / "configs/train.yaml"), str(bundle / "configs/multi_gpu_train.yaml")]
    settings = {"config_file": configs, "bundle_root": bundle, "dataset_dir": data, "device": "cpu", **settings}
    torchrun(
        tmp_path,
        "spy.py",
        "run",
        "training",
        f"--output_dir={tmp_path}/out",
        *(f"--{k}={v}" for k, v in settings.items()),
    )
    first, second = (torch.load(tmp_path / f"weights{rank}") for rank in (0, 1))
    saved = torch.load(tmp_path / "out/models/model.pt")
    assert all(torch.equal(first[name], second[name]) and torch.equal(first[name], saved[name]) for name in first)
    assert [path.name for path in tmp_path.glob("saved*")] == ["saved0"]


def test_a_cohort_is_shared_and_each_case_done_once(tmp_path):
    names = [f"{number}.png" for number in range(5)]
    for name in names:
        save(fundus(300, 280), tmp_path / "in" / name)
    (tmp_path / "spy.py").write_text(COUNTER)
    torchrun(tmp_path, "spy.py", "segment", "retina", tmp_path / "in", "-o", tmp_path / "out", "--device", "cpu")
    assert [(row["input"], row["status"]) for row in results(tmp_path / "out")] == [(name, "ok") for name in names]
    assert [(tmp_path / f"done{rank}").read_text().split() for rank in (0, 1)] == [names[0::2], names[1::2]]
