# Train on unlabelled scans: a W-Net learns clusters, and then a U-Net learns from their refined masks.
#   python -m monai.bundle run training --config_file configs/train.yaml --dataset_dir DATA --output_dir NEW_BUNDLE

bundle_root: .
dataset_dir: null  # DICOM series, NIfTI, NRRD or MetaImage at any depth, the CHAOS layout, or a data list
output_dir: "@bundle_root"
reference: null  # one scan whose label names the organ's clusters
reference_label: null
clusters: null  # or their numbers, as `awnet clusters` shows them
label_values: null  # the organ's values, where a label has several
sequence: InPhase  # in the CHAOS layout
other_sequences: [OutPhase, T2SPIR]  # where it has these, the second stage learns them too
device: auto
precision: auto
finetune: $isinstance(@train#dataset#data, list)  # start from this bundle's weights. MONAI Label passes a list
seed: 0

epochs: 90
cluster_epochs: 8  # the first stage's, unless epochs is fewer
epoch_length: "@displayable_configs#epoch_length"
displayable_configs: {epoch_length: 100}  # MONAI Label offers these
learning_rate: $0.001 if flag(@finetune) else 0.004
cluster_learning_rate: 0.003
weight_decay: 0.02
val_interval: 10
num_workers: $4 if awnet_monai.choose_device(@device).type == 'cuda' else 0

cluster_count: 15
cluster_widths: [8, 16, 32, 64]
widths: [8, 16, 32, 64, 64]
attention: true

# These four are saved with the weights, and inference takes them from there.
spacing: [[4, 4], [4, 4], [5.5, 9]]  # least and greatest step in mm: left to right, back to front, foot to head
body_only: true
window: [128, 128, 64]
stride: [96, 96, 32]

imports:
  - $import awnet_monai
  - $from awnet_monai import flag

reader:
  _target_: awnet_monai.ReadVolumed
  label_values: "@label_values"
preparation:
  _target_: Compose
  transforms:
    - "@reader"
    - {_target_: awnet_monai.PrepareVolumed, spacing: "@spacing", body_only: $flag(@body_only), training: true}

# First stage: clusters, from no labels.
ncut: {_target_: awnet_monai.SoftNCutLoss, radius: 13, sigma_intensity: 0.03, sigma_spatial: 16, spacing: [4, 4, 8]}
ncut_weight: 0.3
ncut_crf: null
cluster_augmentations:
  - {_target_: awnet_monai.RandWarpd, size: [64, 48, 24], bend: 0.01}
  - {_target_: awnet_monai.RandContrastd, prob: 0.8, strength: 0.4}
refinement:
  - _target_: awnet_monai.GrowOrgand
  - _target_: awnet_monai.DenseCRFd
    spacing: [[1.4, 2.5], [1.4, 2.5], [4, 12]]
    trust: 0.8
    smoothness_weight: 5
    smoothness_mm: 4
  - _target_: awnet_monai.OrganMaskd
discovery:
  _target_: awnet_monai.Discovery
  trainer:
    _target_: awnet_monai.Trainer
    device: $awnet_monai.choose_device(@device)
    max_epochs: $min(@epochs, @cluster_epochs)
    epoch_length: "@epoch_length"
    network:
      _target_: awnet_monai.start_from
      network:
        _target_: awnet_monai.AttentionWNet3D
        out_channels: "@cluster_count"
        widths: "@cluster_widths"
        attention: $flag(@attention)
      seed: "@seed"
    objective: {_target_: awnet_monai.WNetObjective, ncut: "@ncut", ncut_weight: "@ncut_weight", crf: "@ncut_crf"}
    dataset:
      _target_: awnet_monai.SampleSet
      data: "$lambda: awnet_monai.unlabelled_scans(@dataset_dir, @sequence, but=@reference_label)"
      prepare: "@preparation"
      transform: {_target_: Compose, transforms: "@cluster_augmentations"}
    batch_size: 1
    schedule: {_target_: awnet_monai.CosineSchedule, peak: "@cluster_learning_rate"}
    checkpoint: $f"{@output_dir}/training/clusters.pt"
    handlers:
      - _target_: awnet_monai.TrainingLog
        log_dir: $f"{@output_dir}/training/logs/clusters"
        name: clustering
    precision: "@precision"
    num_workers: "@num_workers"
    seed: "@seed"
  preprocessing:
    _target_: Compose
    transforms:
      - "@reader"
      - {_target_: awnet_monai.PrepareVolumed, spacing: "@spacing", body_only: $flag(@body_only)}
  inferer: "@train#inferer"
  refinement: "@refinement"
  publish: "@publish"
  reference: "$@reference and (lambda: awnet_monai.reference_scan(@reference, @reference_label, @sequence))"
  clusters: "@clusters"
  companions: "$lambda: awnet_monai.companion_scans(@dataset_dir, @other_sequences, but=@sequence)"
  companion_refinement:
    - _target_: awnet_monai.DenseCRFd
      spacing: [[1.4, 2.5], [1.4, 2.5], [4, 12]]
      trust: 0.7
      smoothness_mm: 4
      appearance_weight: 7
      appearance_mm: 12
      appearance_intensity: 0.03
    - _target_: awnet_monai.OrganMaskd

# Second stage: self-training on the refined masks.
scans: $@discovery.pseudo_labelled
augmentations:
  - {_target_: awnet_monai.RandWarpd, size: [96, 72, 32]}
  - {_target_: awnet_monai.RandRemapd, prob: 0.15}
  - {_target_: awnet_monai.RandContrastd, prob: 0.85}
loss: {_target_: DiceCELoss, softmax: true, include_background: false, squared_pred: true}
network_def:
  _target_: awnet_monai.AttentionWNet3D
  out_channels: 2
  widths: "@widths"
  attention: $flag(@attention)
  reconstruction: false
network:
  _target_: awnet_monai.start_from
  network: "@network_def"
  weights: $f"{@bundle_root}/models/model.pt" if flag(@finetune) else None
  seed: "@seed"

train:
  preprocessing: {_target_: Compose, transforms: "@augmentations"}
  dataset:
    _target_: awnet_monai.SampleSet
    data: "@scans"
    prepare: "@preparation"
    transform: "@train#preprocessing"
  inferer:
    _target_: awnet_monai.OverlapInferer
    window: "@window"
    stride: "@stride"
    precision: "@precision"
  handlers:
    - _target_: awnet_monai.TrainingLog
      log_dir: $f"{@output_dir}/training/logs/masks"
  trainer:
    _target_: awnet_monai.Trainer
    device: $awnet_monai.choose_device(@device)
    max_epochs: "@epochs"
    epoch_length: "@epoch_length"
    network: "@network"
    objective: {_target_: awnet_monai.SupervisedObjective, loss: "@loss"}
    dataset: "@train#dataset"
    batch_size: 1
    schedule: {_target_: awnet_monai.CosineSchedule, peak: "@learning_rate"}
    weight_decay: "@weight_decay"
    checkpoint: $f"{@output_dir}/training/checkpoint.pt"
    validator: "@validate#evaluator"
    val_interval: "@val_interval"
    handlers: "@train#handlers"
    precision: "@precision"
    num_workers: "@num_workers"
    seed: "@seed"

validate:
  inferer: "@train#inferer"
  dataset:
    _target_: awnet_monai.SampleSet
    data: []  # label-free training has nothing to validate on
    prepare: "@preparation"
  evaluator:
    _target_: awnet_monai.Validator
    device: $awnet_monai.choose_device(@device)
    dataset: "@validate#dataset"
    network: "@network"
    inferer: "@validate#inferer"

publish:
  _target_: awnet_monai.Publisher
  bundle_root: "@bundle_root"
  output_dir: "@output_dir"
  settings:
    spacing: "@spacing"
    body_only: $flag(@body_only)
    window: "@window"
    stride: "@stride"

initialize:
  - $awnet_monai.start_program()
training:
  - $@train#trainer.run()
  - $@publish(@network, clusters=[2])
run: "@training"
