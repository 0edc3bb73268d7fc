# Over train.yaml: semi-supervised training. Scans that have a label use it, and the rest use their refined masks.

labelled: null  # use only the first so many labels
validate#dataset#data:
  _target_: awnet_monai.Cases
  find: $awnet_monai.labelled_scans
  dataset_dir: "@dataset_dir"
  split: validation
  sequence: "@sequence"
  structures: $@model.names
