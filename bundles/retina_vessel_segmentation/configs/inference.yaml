# Segment every photo in a file, a folder or a data list:
#   python -m monai.bundle run inference --config_file configs/inference.yaml --dataset_dir INPUT --output_dir OUT

bundle_root: .
dataset_dir: null
output_dir: $f"{@bundle_root}/results"
weights: $f"{@bundle_root}/models/model.pt"
device: auto
precision: auto
workers: 2

format: png  # or dicom-seg
probability: false
overlay: false
report: false

fov: null  # a field-of-view mask, or a folder of them named as the photos are
pixel_um: null  # by default from DICOM; without it, lengths are in pixels
geometry: true  # measure length, calibre, tortuosity, fractal dimension and branch points
threshold: $@fitted['threshold']
window: $@fitted['window']
stride: $@fitted['stride']
flips: false  # average four mirror images: a little better, and four times the work
least_confidence: 0.7

imports:
  - $import awnet_monai
  - $from awnet_monai import flag

fitted: $awnet_monai.read_description(@weights, 'AttentionWNet2D')['settings']
network_def: $awnet_monai.load_network(awnet_monai.AttentionWNet2D, @weights)
preprocessing:
  _target_: Compose
  transforms:
    - _target_: awnet_monai.ReadPhotod
    - _target_: awnet_monai.FindFieldOfViewd
    - _target_: awnet_monai.PreparePhotod
      diameters: $@fitted['diameters']
      contrast: $@fitted['contrast']
inferer:
  _target_: awnet_monai.OverlapInferer
  window: "@window"
  stride: "@stride"
  precision: "@precision"
  frozen: true
  flips: $flag(@flips)
postprocessing:
  _target_: Compose
  transforms:
    - _target_: awnet_monai.VesselMaskd
      threshold: "@threshold"
    - _target_: awnet_monai.AssessVesselsd
      density: [0.03, 0.25]
      least_confidence: "@least_confidence"
      least_connected: 0.5
    - _target_: awnet_monai.MeasureVesselsd
      _disabled_: $not flag(@geometry)
      pixel_um: "@pixel_um"

dataset: "$lambda: awnet_monai.find_photos(@dataset_dir, @fov)"
outputs:
  - {_target_: awnet_monai.PhotoOutput, column: mask, format: "@format", segment: BloodVessel}
  - {_target_: awnet_monai.PhotoOutput, _disabled_: $not flag(@probability), column: probability, format: "@format"}
  - {_target_: awnet_monai.Overlay, _disabled_: $not flag(@overlay), draw: $awnet_monai.draw_photo}
  - {_target_: awnet_monai.Preview, _disabled_: $not flag(@report), draw: $awnet_monai.draw_photo}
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
  report: $awnet_monai.Report('Retinal vessels') if flag(@report) else None
  workers: "@workers"

initialize:
  - $awnet_monai.start_program()
inference:
  - $@evaluator.run()
run: "@inference"
