"""Attention W-Nets as MONAI parts: retinal vessels in fundus photographs, and the liver in MRI without labels.

Every name here can be a config's ``_target_: awnet_monai.Name``. Each is imported on first use,
so that ``awnet --help`` does not wait for torch.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
