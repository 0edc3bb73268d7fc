# The method as written, over train.yaml: the paper's network on whole scans, equal loss weights, a CRF on all the
# clusters, and no self-training. The weights remember it, so inference and evaluation need no overlay.
# The paper gives no radius, sigmas, optimiser or length of training, so those are ours.

features: null
cluster_count: 15
cluster_widths: [64, 128, 256, 512, 1024]
cluster_epochs: "@epochs"
planar: false
optimizer: adamw
cluster_learning_rate: 0.001
cluster_augmentations: []
naming_augmentations: []
spacing: [null, null, null]
cluster_spacing: "@spacing"
body_only: false
window: [512, 512, 64]
stride: [384, 384, 32]
ncut: {_target_: awnet_monai.SoftNCutLoss, radius: 4, sigma_intensity: 0.05, sigma_spatial: 4}
ncut_weight: 1
least_match: 0  # nothing goes on to learn from these clusters

stages:
  - "@clustering"
  - "@naming"
  - {_target_: awnet_monai.PublishClusters, publish: "@publish", as_written: true}
