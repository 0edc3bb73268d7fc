# Over train.yaml: semi-supervised training. Scans that have a label use it, and the rest are model-labelled from those.

labelled: null  # use only the first so many labels
learn_reference: true
validate#dataset#data:
  _target_: awnet_monai.Cases
  find: $awnet_monai.labelled_scans
  dataset_dir: "@dataset_dir"
  split: validation
  sequence: "@sequence"
  structures: $@model.names
