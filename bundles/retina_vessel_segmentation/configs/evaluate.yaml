# Run inference.yaml on a labelled data set, and score its masks:
#   python -m monai.bundle run evaluation --config_file configs/evaluate.yaml --dataset_dir DATA --output_dir OUT

bundle_root: .
dataset_dir: null  # in any layout that training takes
output_dir: $f"{@bundle_root}/results"
split: test  # or train, validation, all
val_fraction: 0.1  # with seed, as in training: they decide the validation split
seed: 0

# Settings of inference.yaml. With null, each is as it is there.
weights: null
device: null
precision: null
workers: null
probability: null
overlay: null
report: null
pixel_um: null
threshold: null
window: null
stride: null
flips: null

imports:
  - $import awnet_monai

evaluator:
  _target_: awnet_monai.open_inference
  bundle_root: "@bundle_root"
  output_dir: "@output_dir"
  weights: "@weights"
  device: "@device"
  precision: "@precision"
  workers: "@workers"
  probability: "@probability"
  overlay: "@overlay"
  report: "@report"
  pixel_um: "@pixel_um"
  threshold: "@threshold"
  window: "@window"
  stride: "@stride"
  flips: "@flips"
dataset: "$lambda: awnet_monai.labelled_photos(@dataset_dir, @split, @val_fraction, @seed)"

initialize:
  - $awnet_monai.start_program()
evaluation:
  - $@evaluator.run(@dataset(), awnet_monai.VesselScorer())
run: "@evaluation"
