# The paper as written. Lay it over train.yaml, inference.yaml or evaluate.yaml.

# Overlap averaging. Inference and evaluation take only these, so they also suit the shipped weights.
window: 48
stride: 5

contrast: clahe
diameters: null
halved: false
share_weights: true
widths: [10, 20, 40, 80, 160]
dropout: 0.25

epochs: 300
epoch_length: 440
batch_size: 1024
patch_size: 48
optimizer: adamw
weight_decay: 0
background: 0
settle_batches: 0
"plan#from_scratch#threshold": 0.5
schedule:
  _target_: awnet_monai.StepSchedule
  steps: [[0, 0.001], [100, 0.0001], [250, 0.00005]]

# The patch, and then Table I in its order. The paper gives the probabilities, and the strengths are ours.
both: [image, label]
augmentations:
  - {_target_: RandSpatialCropd, keys: "@both", roi_size: "@patch_size"}
  - {_target_: RandZoomd, keys: "@both", prob: 0.5, min_zoom: 0.8, max_zoom: 1.25, mode: bilinear}
  - {_target_: RandFlipd, keys: "@both", prob: 0.5, spatial_axis: 0}
  - {_target_: RandRotate90d, keys: "@both", prob: 0.5}
  - {_target_: Rand2DElasticd, keys: "@both", prob: 0.5, spacing: [16, 16], magnitude_range: [0, 0.15]}
  - {_target_: RandGridDistortiond, keys: "@both", prob: 0.5, distort_limit: 0.15}
  - {_target_: awnet_monai.RandOpticalDistortiond, keys: "@both", prob: 0.8}
  - {_target_: awnet_monai.RandBrightnessContrastd, keys: image, prob: 0.8}
  - {_target_: RandAdjustContrastd, keys: image, prob: 0.8, gamma: [0.8, 1.2]}
