"""What the MONAI model zoo checks, and export."""

import json
import re
import shutil

import fire
import monai.bundle
import numpy as np
import onnxruntime
import pytest
import torch

import awnet_monai
from awnet_monai.bundle.description import metadata_of
from awnet_monai.bundle.location import Bundle, companions_of
from awnet_monai.model.weights import read_model, with_companions
from tests.helpers import LIVER, RETINA, ROOT

pytestmark = pytest.mark.parametrize("bundle", [RETINA, LIVER], ids=["retina", "liver"])
# The first is traced, and the second is another size, odd along each axis.
SHAPES = {RETINA: [[1, 3, 32, 32], [1, 3, 45, 71]], LIVER: [[1, 1, 32, 32, 32], [1, 1, 45, 37, 19]]}


def files(bundle):
    configs = bundle / "configs"
    return {
        "meta_file": f"{configs}/metadata.json",
        "config_file": f"{configs}/inference.yaml",
        "bundle_root": str(bundle),
    }


@torch.no_grad()
def eager(bundle, image):
    kind = awnet_monai.AttentionWNet2D if bundle == RETINA else awnet_monai.AttentionWNet3D
    return awnet_monai.load_network(kind, bundle / "models/model.pt")(image)


def test_its_files(bundle):
    metadata = json.loads((bundle / "configs/metadata.json").read_text())
    assert metadata["version"] in metadata["changelog"]
    assert metadata["required_packages_version"]["awnet-monai"] == awnet_monai.__version__
    assert all((bundle / name).stat().st_size > 200 for name in ("LICENSE", "docs/README.md"))
    assert all(path.stat().st_size < 10**7 for path in bundle.glob("models/*"))


def test_its_metadata_is_that_of_its_weights(bundle):
    saved = read_model(bundle / "models/model.pt", Bundle.at(bundle).task)
    text = (bundle / "configs/metadata.json").read_text()
    assert (
        metadata_of(with_companions(saved.declaration, companions_of(bundle)), saved.arguments, json.loads(text))
        == text
    )


def test_its_configs_declare_and_do_not_decide(bundle):
    for path in bundle.glob("configs/*.yaml"):
        for expression in re.findall(r"\$([^#\n]*)", path.read_text()):
            assert not re.search(r"\b(lambda|if|and|or|for)\b", expression), path.name


def test_verify_metadata(bundle, shared, tmp_path):
    schema = shutil.copy(shared / "meta_schema_20240725.json", tmp_path)
    monai.bundle.verify_metadata(meta_file=files(bundle)["meta_file"], filepath=schema)


def test_verify_net_in_out(bundle):
    monai.bundle.verify_net_in_out(net_id="network_def", device="cpu", any=33, **files(bundle))


@pytest.mark.parametrize(("kind", "name"), [("train", "train"), ("infer", "inference")])
def test_check_properties(bundle, kind, name):
    options = {**files(bundle), "config_file": str(bundle / f"configs/{name}.yaml")}
    workflow = monai.bundle.ConfigWorkflow(workflow_type=kind, logging_file=False, **options)
    workflow.initialize()
    assert workflow.check_properties() == []


def test_monai_bundle_load(bundle):
    """MONAI builds the network itself only from JSON configs. With YAML it returns the weights, or fills ``model``."""
    options, image = {"bundle_dir": bundle.parent, "device": "cpu"}, torch.rand(SHAPES[bundle][1])
    blank = monai.bundle.ConfigParser(monai.bundle.ConfigParser.load_config_file(bundle / "configs/train.yaml"))
    blank["finetune"], blank["bundle_root"] = True, str(bundle)  # for as many outputs as the weights have
    network = monai.bundle.load(bundle.name, model=blank.get_parsed_content("network_def"), **options)
    assert monai.bundle.load(bundle.name, **options).keys() == network.state_dict().keys()
    torch.testing.assert_close(network.eval()(image), eager(bundle, image))


def test_ckpt_export(bundle, tmp_path):
    weights, image = str(bundle / "models/model.pt"), torch.rand(SHAPES[bundle][1])
    monai.bundle.ckpt_export("network_def", str(tmp_path / "model.ts"), weights, **files(bundle))
    torch.testing.assert_close(torch.jit.load(tmp_path / "model.ts")(image), eager(bundle, image), atol=1e-4, rtol=1e-4)


def test_onnx_export_as_the_docs_print_it(bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(bundle, tmp_path / "copy"))
    printed = re.search(r"monai.bundle (onnx_export .*)", (ROOT / "docs/python.md").read_text().replace("\\\n", ""))
    fire.Fire(monai.bundle, printed[1])
    image = torch.rand(SHAPES[bundle][1])
    (logits,) = onnxruntime.InferenceSession("model.onnx").run(None, {"image": image.numpy()})
    np.testing.assert_allclose(logits, eager(bundle, image), atol=2e-3, rtol=1e-3)
