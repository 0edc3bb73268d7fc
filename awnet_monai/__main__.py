"""``python -m awnet_monai`` is the ``awnet`` command, in the form that ``torchrun`` can start."""

from awnet_monai.cli import main

main()
