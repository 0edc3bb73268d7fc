# Segment a labelled data set, and score the masks. Whatever is not here comes from inference.yaml.
#   python -m monai.bundle run evaluation --config_file configs/evaluate.yaml --dataset_dir DATA --output_dir OUT

dataset_dir: null  # images/ beside labels/, the CHAOS layout, or a data list
split: test  # or train, validation, all
sequence: InPhase  # in the CHAOS layout

imports:
  - $import awnet_monai

dataset:
  _target_: awnet_monai.Cases
  find: $awnet_monai.labelled_scans
  dataset_dir: "@dataset_dir"
  split: "@split"
  sequence: "@sequence"
  structures: $@model.names
scorer: {_target_: awnet_monai.OrganScorer, model: "@model"}
errors:
  - {_target_: awnet_monai.ErrorPicture, _disabled_: $not @report}
outputs: $@arrays + @pictures + @errors

initialize:
  - $awnet_monai.start_run("liver", "evaluate", "evaluator")
evaluation:
  - $@evaluator.run()
run: "@evaluation"
