"""Two CPU processes on loopback."""

import pytest
import torch

from tests.helpers import ENV, LIVER, RETINA, awnet, free_port, results, run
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


def test_a_cohort_is_shared_and_each_case_done_once(coarse, tmp_path):
    names = [f"{number}.png" for number in range(5)]
    for name in names:
        save(fundus(300, 280), tmp_path / "in" / name)
    (tmp_path / "spy.py").write_text(COUNTER)
    torchrun(tmp_path, "spy.py", "segment", "retina", "in", "-o", "out", "--device", "cpu", "--bundle", coarse)
    assert [(row["input"], row["status"]) for row in results(tmp_path / "out")] == [(name, "ok") for name in names]
    assert [(tmp_path / f"done{rank}").read_text().split() for rank in (0, 1)] == [names[0::2], names[1::2]]


SPAWNING = """
import multiprocessing
from awnet_monai import cli

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    cli.main()
"""


@pytest.mark.parametrize("task", ["retina", "liver"])
def test_spawned_workers_train_as_none_do_and_the_bundle_runs(tmp_path, task):
    """As on Windows and macOS."""
    data = photo_set(tmp_path / "data") if task == "retina" else scan_set(tmp_path / "data", 2)
    settings, flags = (TINY_RETINA, []) if task == "retina" else (TINY_LIVER, ["--config", "supervised"])
    assert awnet("train", task, data, "-o", tmp_path / "plain", *flags, **settings) == (0, "")
    (tmp_path / "spawning.py").write_text(SPAWNING)
    flags += [f"--set={name}={value}" for name, value in {**settings, "num_workers": 1}.items()]
    run("python", "spawning.py", "train", task, data, "-o", "spawned", *flags, cwd=tmp_path)
    plain, spawned = (torch.load(tmp_path / name / "models/model.pt") for name in ("plain", "spawned"))
    torch.testing.assert_close(spawned, plain, atol=1e-3, rtol=0)
    run("python", "spawning.py", "segment", task, data / "images", "-o", "out", "--bundle", "spawned", cwd=tmp_path)
