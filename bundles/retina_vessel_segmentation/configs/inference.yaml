# Segment every photo in a file, a folder, a manifest or a data list:
#   python -m monai.bundle run inference --config_file configs/inference.yaml --dataset_dir INPUT --output_dir OUT

bundle_root: .
dataset_dir: null
output_dir: $f"{@bundle_root}/results"
weights: $f"{@bundle_root}/models/model.pt"
device: auto
precision: auto
workers: auto  # cases in hand at once

format: png  # or dicom-seg
probability: false
overlay: false
report: false
write_fov: false  # the field of view, as a mask
segments: false  # a table with a row for each vessel segment

fov: null  # a field-of-view mask, or a folder of them named as the photos are
pixel_um: null  # for photos whose DICOM header gives no pixel size
geometry: true  # measure the vessels' length, calibre and shape
usable_only: true  # leave out what is blurred, dark, burnt or hidden
flips: false  # average four mirror images: a little better, and four times the work
least_confidence: 0.7
label_values: null  # what stands for each structure, in labels and masks that have several values
ignore_values: null

# With auto, each is as the weights declare it.
structures: auto  # compute only these
companions: auto  # the further networks in models/, by name
threshold: auto
window: auto
stride: auto

imports:
  - $import awnet_monai

companion_files: {_target_: awnet_monai.companions_of, bundle_root: "@bundle_root", names: "@companions"}
foreign: false  # true where the masks come from elsewhere, and may be of other structures
model:
  _target_: awnet_monai.read_declaration
  weights: "@weights"
  task: retina
  structures: "@structures"
  foreign: "@foreign"
  companions: "@companion_files"
  threshold: "@threshold"
  window: "@window"
  stride: "@stride"
network_def: $awnet_monai.load_network(awnet_monai.AttentionWNet2D, @weights)

loader: {_target_: awnet_monai.LoadPhotod, keys: image}
preprocessing:
  _target_: awnet_monai.Preprocessing
  transforms:
    - "@loader"
    - {_target_: awnet_monai.PreparePhotod, keys: image, preparation: $@model.preparation}
inferer:
  _target_: awnet_monai.OverlapInferer
  window: $@model.window
  stride: $@model.stride
  activation: $@model.activation
  precision: "@precision"
  frozen: true
  needed: $@model.uses_main_network
  flips: "@flips"
postprocessing:
  _target_: awnet_monai.Postprocessing
  model: "@model"
  measures: "@measures"
  transforms:
    - {_target_: awnet_monai.MergeChannelsd, keys: pred, model: "@model"}
    - {_target_: awnet_monai.ClearRimd, keys: pred, model: "@model"}
    - {_target_: awnet_monai.AssessTreesd, keys: pred, model: "@model", least_connected: 0.5}
    - {_target_: awnet_monai.ConfidenceOfStructuresd, keys: pred, model: "@model", least: "@least_confidence"}
    - {_target_: awnet_monai.TidyStructuresd, keys: pred, model: "@model"}
    - _target_: awnet_monai.AddCompanionsd
      keys: pred
      model: "@model"
      companions: "@companion_files"
      least_confidence: "@least_confidence"
      precision: "@precision"
      flips: "@flips"
    - {_target_: awnet_monai.RestoreMasksd, keys: pred, model: "@model"}
    # From here, pred is a mask for each structure, of the photo's size. Add MONAI's own transforms as you like.
pipeline:
  _target_: awnet_monai.Pipeline
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  device: $awnet_monai.choose_device(@device)
measures:
  _target_: awnet_monai.PhotoMeasures
  model: "@model"
  pixel_um: "@pixel_um"
  geometry: "@geometry"
  usable_only: "@usable_only"
analysis:
  _target_: awnet_monai.Analysis
  model: "@model"
  loader: "@loader"
  pipeline: "@pipeline"
  measures: "@measures"
  labels: {_target_: awnet_monai.LabelReader, model: "@model", label_values: "@label_values", ignore_values: "@ignore_values"}

dataset: {_target_: awnet_monai.Cases, find: $awnet_monai.find_photos, dataset_dir: "@dataset_dir", fov: "@fov"}
arrays:
  - {_target_: awnet_monai.mask_files, model: "@model", format: "@format"}
  - {_target_: awnet_monai.probability_files, _disabled_: $not @probability, model: "@model", format: "@format"}
pictures:
  - {_target_: awnet_monai.FieldMask, _disabled_: $not @write_fov}
  - {_target_: awnet_monai.SegmentTable, _disabled_: $not @segments, measures: "@measures"}
  - {_target_: awnet_monai.Overlay, _disabled_: $not @overlay, model: "@model"}
  - {_target_: awnet_monai.Preview, _disabled_: $not @report, model: "@model"}
  - _target_: awnet_monai.View
    _disabled_: $not @report
    model: "@model"
    guides: {_target_: awnet_monai.PhotoGuides, measures: "@measures"}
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
  provenance: {_target_: awnet_monai.Provenance, weights: ["@weights", "@companion_files"], settings: "@chosen"}

initialize:
  - $awnet_monai.start_run("retina", "inference", "evaluator")
inference:
  - $@evaluator.run()
run: "@inference"
