# Run inference.yaml on a labelled data set, and score its masks:
#   python -m monai.bundle run evaluation --config_file configs/evaluate.yaml --dataset_dir DATA --output_dir OUT

bundle_root: .
dataset_dir: null  # images/ beside labels/, the CHAOS layout, or a data list
output_dir: $f"{@bundle_root}/results"
split: test  # or train, validation, all
sequence: InPhase  # in the CHAOS layout

# Settings of inference.yaml. With null, each is as it is there.
weights: null
device: null
precision: null
workers: null
probability: null
overlay: null
report: null
label_values: null
clusters: null
crf: null
tidy: null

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
  label_values: "@label_values"
  clusters: "@clusters"
  crf: "@crf"
  tidy: "@tidy"
dataset: "$lambda: awnet_monai.labelled_scans(@dataset_dir, @split, @sequence)"

initialize:
  - $awnet_monai.start_program()
evaluation:
  - $@evaluator.run(@dataset(), awnet_monai.OrganScorer())
run: "@evaluation"
