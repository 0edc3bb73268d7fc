"""The ROC plot."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from awnet_monai.io.atomic import atomic

__all__ = ["draw_roc"]


def draw_roc(false_rate: np.ndarray, true_rate: np.ndarray, auc: float, path: Path) -> None:
    """Save the curve as a picture."""
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1), ylim=(0, 1.005))
    axes.set_title("Pooled inside the field of view")
    axes.plot(false_rate, true_rate, label=f"AUC {auc:.4f}")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    with atomic(path) as partial:
        figure.savefig(partial, dpi=130)
