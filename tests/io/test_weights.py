import pathlib

import pytest
import torch

from awnet_monai import AttentionWNet2D, AttentionWNet3D, load_network, read_declaration, save_model
from awnet_monai.errors import InputError
from tests.helpers import LIVER, RETINA

PHOTOS = {"contrast": "local", "diameters": None, "window": 64, "stride": 32}


def test_shape_and_settings_travel_with_plain_weights(tmp_path):
    network, x = AttentionWNet2D(3, widths=(4, 6), attention="type1").eval(), torch.rand(1, 3, 9, 9)
    save_model(network, tmp_path / "a.pt", {**PHOTOS, "threshold": 0.4})
    assert torch.equal(load_network(AttentionWNet2D, tmp_path / "a.pt")(x), network(x))
    assert read_declaration(tmp_path / "a.pt", "retina").main.threshold == 0.4
    assert torch.load(tmp_path / "a.pt", weights_only=True).keys() == network.state_dict().keys()


def test_wrong_weights_are_an_error(tmp_path):
    class Trap:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "sprung",)

    partial = torch.load(RETINA / "models/model.pt")
    del partial["head.bias"]
    for name, content in {"partial": partial, "bare": AttentionWNet2D().state_dict(), "code": Trap()}.items():
        torch.save(content, tmp_path / name)
    causes = {"absent": "no weights", "partial": "head.bias", "bare": "without their settings", "code": "plain weights"}
    for name, cause in {**causes, LIVER / "models/model.pt": "are for AttentionWNet3D"}.items():
        with pytest.raises(InputError, match=cause):
            load_network(AttentionWNet2D, tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_a_lenient_reload_is_still_strict():
    with pytest.raises(InputError, match="do not fit"):
        load_network(AttentionWNet3D, LIVER / "models/model.pt").load_state_dict({}, strict=False)
