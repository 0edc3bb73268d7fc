"""What a config of format 1 meets when MONAI runs it directly."""

from __future__ import annotations

from awnet_monai.errors import UsageError, report_errors_briefly

__all__ = ["refuse_retired"]

# Whichever part of such a config is asked for, it needs one of these first.
_RETIRED = ("start_program", "read_description", "ReadPhotod", "ReadVolumed", "GrowOrgand", "OrganMaskd")


def refuse_retired(name: str) -> None:
    """Say what to do, if ``name`` is one that only such a config would ask this package for."""
    if name in _RETIRED:
        report_errors_briefly()
        raise UsageError(
            f"this config is from version 0.1, as its awnet_monai.{name} shows. Run `awnet upgrade BUNDLE` on its "
            "bundle; for an overlay of your own, see the changelog"
        )
