"""Attention W-Nets as MONAI parts: retinal vessels in fundus photographs, and the liver in MRI without labels.

Every name here can be a config's ``_target_: awnet_monai.Name``. Each is imported on first use,
so that ``awnet --help`` does not wait for torch.
"""

import lazy_loader

from awnet_monai.format1.names import refuse_retired

__version__ = "0.2.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    refuse_retired(name)
    return _load(name)
