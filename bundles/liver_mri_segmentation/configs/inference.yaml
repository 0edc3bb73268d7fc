# Segment every scan in a file, a folder, a manifest or a data list:
#   python -m monai.bundle run inference --config_file configs/inference.yaml --dataset_dir INPUT --output_dir OUT

bundle_root: .
dataset_dir: null
output_dir: $f"{@bundle_root}/results"
weights: $f"{@bundle_root}/models/model.pt"
device: auto
precision: auto
workers: auto  # cases in hand at once

format: nifti  # or nrrd, metaimage, dicom-seg
probability: false
overlay: false
report: false

series: null  # only the DICOM series whose description or image type has one of these texts
least_confidence: 0.88  # for an organ as large as a liver
other_body_parts: [HEAD, BRAIN, SKULL, NECK, CSPINE, KNEE, ANKLE, FOOT, HAND, WRIST, ELBOW, SHOULDER, BREAST, PROSTATE]
label_values: null  # what stands for each structure, in labels and masks that have several values
ignore_values: null

# With auto, each is as the weights declare it.
structures: auto  # compute only these
threshold: auto
clusters: auto  # the network's outputs that make up the organ, counted from 1
crf: auto  # refine the masks along the scan's edges
second_look: auto  # average with the scan's negative
tidy: auto  # keep the largest piece, and fill its holes
as_written: auto  # the paper's order: the CRF on all the clusters, and then merging
segment: auto  # the organ, as a SNOMED CT concept such as Spleen
ordinary_ml: auto
window: auto
stride: auto

imports:
  - $import awnet_monai

foreign: false  # true where the masks come from elsewhere, and may be of other structures
model:
  _target_: awnet_monai.read_declaration
  weights: "@weights"
  task: liver
  structures: "@structures"
  foreign: "@foreign"
  threshold: "@threshold"
  clusters: "@clusters"
  crf: "@crf"
  second_look: "@second_look"
  tidy: "@tidy"
  as_written: "@as_written"
  segment: "@segment"
  ordinary_ml: "@ordinary_ml"
  window: "@window"
  stride: "@stride"
network_def: $awnet_monai.load_network(awnet_monai.AttentionWNet3D, @weights)

loader: {_target_: awnet_monai.LoadScand, keys: image, other_body_parts: "@other_body_parts"}
preprocessing:
  _target_: awnet_monai.Preprocessing
  transforms:
    - "@loader"
    - {_target_: awnet_monai.PrepareScand, keys: image, preparation: $@model.preparation, least_body_mm: 210}
inferer:
  _target_: awnet_monai.OverlapInferer
  window: $@model.window
  stride: $@model.stride
  activation: $@model.activation
  precision: "@precision"
  frozen: true
  second_look: $@model.second_look
postprocessing:
  _target_: awnet_monai.Postprocessing
  model: "@model"
  measures: "@measures"
  transforms:
    - {_target_: awnet_monai.ClusterCRFd, keys: pred, model: "@model"}
    - {_target_: awnet_monai.MergeChannelsd, keys: pred, model: "@model"}
    - {_target_: awnet_monai.AssessOrgansd, keys: pred, model: "@model", least: "@least_confidence", least_present: [0.5, 0.75]}
    - _target_: awnet_monai.DenseCRFd
      keys: pred
      model: "@model"
      trust: 0.98  # the weights' own crf_settings win over arguments here
    - {_target_: awnet_monai.TidyStructuresd, keys: pred, model: "@model"}
    - {_target_: awnet_monai.RestoreMasksd, keys: pred, model: "@model"}
    # From here, pred is a mask for each structure, on the scan's grid. Add MONAI's own transforms as you like.
pipeline:
  _target_: awnet_monai.Pipeline
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  device: $awnet_monai.choose_device(@device)
measures: {_target_: awnet_monai.OrganMeasures, model: "@model"}
analysis:
  _target_: awnet_monai.Analysis
  model: "@model"
  loader: "@loader"
  pipeline: "@pipeline"
  measures: "@measures"
  labels: {_target_: awnet_monai.LabelReader, model: "@model", label_values: "@label_values", ignore_values: "@ignore_values"}

dataset: {_target_: awnet_monai.Cases, find: $awnet_monai.find_volumes, dataset_dir: "@dataset_dir", series: "@series"}
arrays:
  - {_target_: awnet_monai.mask_files, model: "@model", format: "@format"}
  - {_target_: awnet_monai.probability_files, _disabled_: $not @probability, model: "@model", format: "@format"}
pictures:
  - {_target_: awnet_monai.Overlay, _disabled_: $not @overlay, model: "@model"}
  - {_target_: awnet_monai.Preview, _disabled_: $not @report, model: "@model"}
  - _target_: awnet_monai.View
    _disabled_: $not @report
    model: "@model"
outputs: $@arrays + @pictures
scorer: null
chosen: null  # the settings above, once they have been checked
evaluator:
  _target_: awnet_monai.CohortRunner
  dataset: "@dataset"
  analysis: "@analysis"
  outputs: "@outputs"
  output_dir: "@output_dir"
  scorer: "@scorer"
  report: {_target_: awnet_monai.Report, _disabled_: $not @report, model: "@model", licence: '$f"{@bundle_root}/LICENSE"'}
  workers: "@workers"
  provenance: {_target_: awnet_monai.Provenance, weights: ["@weights"], settings: "@chosen"}

initialize:
  - $awnet_monai.start_run("liver", "inference", "evaluator")
inference:
  - $@evaluator.run()
run: "@inference"
