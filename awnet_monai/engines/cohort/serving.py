"""A config's two lists of transforms, as MONAI Label needs them: it reads their ``transforms``, and runs those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import Compose, Transform

from awnet_monai.engines.cohort.analysis import Measures
from awnet_monai.engines.cohort.pipeline import Data, segmentation_of
from awnet_monai.errors import AwnetError, cause_of
from awnet_monai.io.images.itk_files import affine_in_itk, picture_affine
from awnet_monai.io.images.pictures import as_stored
from awnet_monai.io.images.subjects import Photo
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Findings, Segmentation

__all__ = ["Postprocessing", "Preprocessing"]

_UNPROCESSABLE = 422


class Preprocessing(Compose):
    """``Compose``. Under MONAI Label, the reason for refusing an image reaches the client."""

    def __init__(self, transforms: Sequence[Callable[[Data], Data]]) -> None:
        self._plain = Compose(transforms)
        super().__init__([_Refusing(self._plain)])

    def __call__(self, input_: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return self._plain(input_)


class Postprocessing(Compose):
    """``Compose``. Under MONAI Label, one more step turns the masks and their ``measures`` into its answer.

    So any transform can be listed last, and acts in both.
    """

    def __init__(
        self, transforms: Sequence[Callable[[Data], Data]], model: Declaration, measures: Measures | None = None
    ) -> None:
        super().__init__([*transforms, _Answer(model, measures)])

    def __call__(self, input_: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return super().__call__(input_, end=len(self.transforms) - 1)


class _Refusing(Transform):
    def __init__(self, transforms: Compose) -> None:
        self.transforms, self._run = transforms.transforms, transforms

    def __call__(self, data: Data) -> Any:
        from starlette.exceptions import HTTPException  # its server's

        try:
            return self._run(data)
        except Exception as error:
            if isinstance(cause := cause_of(error), AwnetError):
                raise HTTPException(_UNPROCESSABLE, f"The image was refused: {cause}") from None
            raise


class _Answer(Transform):
    """A label map with no channel, width first, where ITK places the image, in a file type that loses nothing."""

    def __init__(self, model: Declaration, measures: Measures | None) -> None:
        self.model, self._measures = model, measures

    def __call__(self, data: Data) -> Data:
        result, subject = segmentation_of(data, self.model), data["subject"]
        labels = result.label_map({name: self.model.number(name) for name in result.masks})
        extension = data.get("result_extension") or (".png" if isinstance(subject, Photo) else ".nii.gz")
        if isinstance(subject, Photo):
            labels, affine = as_stored(labels, Path(subject.source)).T, None
            if extension != ".png":
                labels, affine = labels[..., None], picture_affine(Path(subject.source))
        else:
            affine = affine_in_itk(subject.volume)
        findings = result.findings + (self._measures(subject, result.masks) if self._measures else Findings())
        return {
            **data,
            "image": np.asarray(data["image"]),  # a MetaTensor's own affine would win
            "image_meta_dict": {"original_affine": affine},
            "pred": labels,
            "result_extension": extension,
            "result": _told(Segmentation(result.masks, findings=findings)),
        }


def _told(result: Segmentation) -> dict[str, Any]:
    measures = {name: None if isinstance(v, float) and isnan(v) else v for name, v in result.measures.items()}
    status = {name: result.findings.status(name) for name in result.masks}
    return {"status": status, "reasons": result.reasons, "doubts": result.doubts, "measures": measures}
