# Measure masks from anywhere, with no network. Whatever is not here comes from inference.yaml.
#   python -m monai.bundle run measurement --config_file configs/measure.yaml \
#     --dataset_dir INPUT --masks DIR --output_dir OUT

masks: null  # a folder of masks that are named as their images are

imports:
  - $import awnet_monai

pipeline: null
foreign: true
dataset:
  _target_: awnet_monai.Cases
  find: $awnet_monai.with_masks
  cases: {_target_: awnet_monai.Cases, find: $awnet_monai.find_volumes, dataset_dir: "@dataset_dir", series: "@series"}
  masks: "@masks"
  structures: $@model.names
  volumes: true
outputs: "@pictures"

initialize:
  - $awnet_monai.start_run("liver", "measure", "evaluator")
measurement:
  - $@evaluator.run()
run: "@measurement"
