# Segment every scan in a file, a folder or a data list:
#   python -m monai.bundle run inference --config_file configs/inference.yaml --dataset_dir INPUT --output_dir OUT

bundle_root: .
dataset_dir: null
output_dir: $f"{@bundle_root}/results"
weights: $f"{@bundle_root}/models/model.pt"
device: auto
precision: auto
workers: 2

format: nifti  # or nrrd, metaimage, dicom-seg
probability: false
overlay: false
report: false

clusters: $@fitted['clusters']
window: $@fitted['window']
stride: $@fitted['stride']
crf: true
as_written: $@fitted.get('as_written', False)  # the paper's order: the CRF on all the clusters, and then merging
tidy: $not flag(@as_written)  # keep the largest piece, and fill its holes
label_values: null

# What is particular to the liver.
segment: Liver
ordinary_ml: [600, 4500]
other_body_parts: [HEAD, BRAIN, SKULL, NECK, CSPINE, KNEE, ANKLE, FOOT, HAND, WRIST, ELBOW, SHOULDER, BREAST, PROSTATE]
least_confidence: 0.875

imports:
  - $import awnet_monai
  - $from awnet_monai import flag

fitted: $awnet_monai.read_description(@weights, 'AttentionWNet3D')['settings']
network_def: $awnet_monai.load_network(awnet_monai.AttentionWNet3D, @weights)
preprocessing:
  _target_: Compose
  transforms:
    - _target_: awnet_monai.ReadVolumed
      label_values: "@label_values"
      other_body_parts: "@other_body_parts"
    - _target_: awnet_monai.PrepareVolumed
      spacing: $@fitted['spacing']
      body_only: $@fitted['body_only']
inferer:
  _target_: awnet_monai.OverlapInferer
  window: "@window"
  stride: "@stride"
  precision: "@precision"
  frozen: true
postprocessing:
  _target_: Compose
  transforms:
    - _target_: awnet_monai.DenseCRFd
      _disabled_: $not (flag(@crf) and flag(@as_written))
      spacing: [null, null, null]
    - _target_: awnet_monai.MergeClustersd
      clusters: "@clusters"
    - _target_: awnet_monai.AssessOrgand
      least_confidence: "@least_confidence"
      least_body_mm: 210
    - _target_: awnet_monai.DenseCRFd
      _disabled_: $not flag(@crf) or flag(@as_written)
      spacing: [[1.4, 2.5], [1.4, 2.5], [4, 12]]
      trust: 0.98
    - _target_: awnet_monai.OrganMaskd
      tidy: $flag(@tidy)
    - _target_: awnet_monai.MeasureOrgand
      ordinary_ml: "@ordinary_ml"

dataset: "$lambda: awnet_monai.find_volumes(@dataset_dir)"
outputs:
  - {_target_: awnet_monai.VolumeOutput, column: mask, format: "@format", segment: "@segment"}
  - {_target_: awnet_monai.VolumeOutput, _disabled_: $not flag(@probability), column: probability, format: "@format"}
  - {_target_: awnet_monai.Overlay, _disabled_: $not flag(@overlay), draw: $awnet_monai.draw_volume}
  - {_target_: awnet_monai.Preview, _disabled_: $not flag(@report), draw: $awnet_monai.draw_volume}
evaluator:
  _target_: awnet_monai.CohortRunner
  dataset: "@dataset"
  pipeline:
    _target_: awnet_monai.Pipeline
    preprocessing: "@preprocessing"
    network: "@network_def"
    inferer: "@inferer"
    postprocessing: "@postprocessing"
    device: $awnet_monai.choose_device(@device)
  outputs: "@outputs"
  output_dir: "@output_dir"
  report: $awnet_monai.Report('Liver') if flag(@report) else None
  workers: "@workers"

initialize:
  - $awnet_monai.start_program()
inference:
  - $@evaluator.run()
run: "@inference"
