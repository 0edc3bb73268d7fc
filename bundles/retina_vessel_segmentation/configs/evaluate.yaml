# Segment a labelled data set, and score the masks. Whatever is not here comes from inference.yaml.
#   python -m monai.bundle run evaluation --config_file configs/evaluate.yaml --dataset_dir DATA --output_dir OUT

dataset_dir: null  # in any layout that training takes
split: test  # or train, validation, all
val_fraction: 0.1  # with seed, as in training: they decide the validation split
seed: 0

imports:
  - $import awnet_monai

dataset:
  _target_: awnet_monai.Cases
  find: $awnet_monai.labelled_photos
  dataset_dir: "@dataset_dir"
  split: "@split"
  val_fraction: "@val_fraction"
  seed: "@seed"
  structures: $@model.names
scorer: {_target_: awnet_monai.PhotoScorer, model: "@model"}
errors:
  - {_target_: awnet_monai.ErrorPicture, _disabled_: $not @report}
outputs: $@arrays + @pictures + @errors

initialize:
  - $awnet_monai.start_run("retina", "evaluate", "evaluator")
evaluation:
  - $@evaluator.run()
run: "@evaluation"
