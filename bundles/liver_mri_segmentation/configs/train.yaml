# Train on unlabelled scans: a W-Net learns clusters, and then a U-Net learns from their refined masks.
#   python -m monai.bundle run training --config_file configs/train.yaml --dataset_dir DATA --output_dir NEW_BUNDLE

bundle_root: .
dataset_dir: null  # DICOM series, NIfTI, NRRD or MetaImage at any depth, the CHAOS layout, or a data list
output_dir: "@bundle_root"
reference: null  # one scan whose label names the organs' clusters
reference_label: null
clusters: null  # or their numbers, as `awnet clusters` shows them
labelled: 0  # how many of the scans' own labels to read
label_values: null  # what stands for each structure, in labels that have several values
ignore_values: null
sequence: InPhase  # in the CHAOS layout
other_sequences: [OutPhase, T2SPIR]  # where it has these, the last stage learns them too
device: auto
precision: auto
finetune: false  # start from this bundle's weights
seed: 0

epochs: 90
cluster_epochs: 8  # the first stage's, unless epochs is fewer
epoch_length: "@displayable_configs#epoch_length"
displayable_configs: {epoch_length: 100}  # MONAI Label offers these
cluster_learning_rate: 0.003
weight_decay: 0.02
val_interval: 10
num_workers: auto

cluster_count: 15
cluster_widths: [8, 16, 32, 64]
widths: [8, 16, 32, 64, 64]
attention: true

# With auto, each is as the plan below has it, or when fine-tuning as the weights declare it.
learning_rate: auto
structures: auto  # names, or declarations such as {name: pancreas, pieces: 1, size: [30, 200]}
activation: auto
threshold: auto
spacing: auto
body_only: auto
window: auto
stride: auto

imports:
  - $import awnet_monai

plan:
  _target_: awnet_monai.plan_training
  task: liver
  finetune: "@finetune"
  weights: $f"{@bundle_root}/models/model.pt"
  from_scratch:
    learning_rate: 0.004
    activation: softmax  # for several structures, which may then not overlap
    spacing: [[4, 4], [4, 4], [5.5, 9]]  # least and greatest step in mm: left to right, back to front, foot to head
    body_only: true
    window: [128, 128, 64]
    stride: [96, 96, 32]
  when_finetuning:
    learning_rate: 0.001
  given:
    learning_rate: "@learning_rate"
    structures: "@structures"
    label_values: "@label_values"
    activation: "@activation"
    threshold: "@threshold"
    spacing: "@spacing"
    body_only: "@body_only"
    window: "@window"
    stride: "@stride"
model: $@plan.model

labels: {_target_: awnet_monai.LabelReader, model: "@model", label_values: "@label_values", ignore_values: "@ignore_values"}
preparation:
  _target_: Compose
  transforms:
    - {_target_: awnet_monai.LoadScand, keys: image}
    - {_target_: awnet_monai.LoadLabelsd, keys: label, reader: "@labels"}
    - {_target_: awnet_monai.PrepareScand, keys: [image, label], preparation: $@model.preparation}

# Stage 1: clusters, from no labels.
ncut: {_target_: awnet_monai.SoftNCutLoss, radius: 13, sigma_intensity: 0.03, sigma_spatial: 16, spacing: [4, 4, 8]}
ncut_weight: 0.3
ncut_crf: null
cluster_augmentations:
  - {_target_: awnet_monai.RandWarpd, keys: [image, body], size: [64, 48, 24], bend: 0.01}
  - {_target_: awnet_monai.RandContrastd, keys: image, prob: 0.8, strength: 0.4}
cluster_trainer:
  _target_: awnet_monai.Trainer
  name: clustering
  device: $awnet_monai.choose_device(@device)
  max_epochs: $min(@epochs, @cluster_epochs)
  epoch_length: "@epoch_length"
  network:
    _target_: awnet_monai.starting_network
    network:
      _target_: awnet_monai.AttentionWNet3D
      out_channels: "@cluster_count"
      widths: "@cluster_widths"
      attention: "@attention"
    seed: "@seed"
  objective: {_target_: awnet_monai.WNetObjective, ncut: "@ncut", ncut_weight: "@ncut_weight", crf: "@ncut_crf"}
  dataset:
    _target_: awnet_monai.SampleSet
    data: []  # its stage supplies them
    prepare: "@preparation"
    transform: {_target_: Compose, transforms: "@cluster_augmentations"}
  batch_size: 1
  schedule: {_target_: awnet_monai.CosineSchedule, peak: "@cluster_learning_rate"}
  checkpoint: $f"{@output_dir}/training/clusters.pt"
  handlers:
    - _target_: TensorBoardStatsHandler
      summary_writer: {_target_: awnet_monai.LogWriter, log_dir: '$f"{@output_dir}/training/logs/clusters"'}
      iteration_log: false
  precision: "@precision"
  num_workers: "@num_workers"
  seed: "@seed"
clustering: {_target_: awnet_monai.LearnClusters, trainer: "@cluster_trainer"}

# Stage 2: which clusters make up each organ.
cluster_inferer: {_target_: awnet_monai.OverlapInferer, window: $@model.window, stride: $@model.stride, precision: "@precision"}
naming:
  _target_: awnet_monai.NameClusters
  trainer: "@cluster_trainer"
  inferer: "@cluster_inferer"
  publish: "@publish"
  clusters: "@clusters"
  reference:
    _target_: awnet_monai.SampleSet
    data:
      _target_: awnet_monai.Cases
      find: $awnet_monai.reference_scan
      reference: "@reference"
      label: "@reference_label"
      sequence: "@sequence"
    prepare: "@preparation"

# Stage 3: masks from those clusters.
refinement:
  - {_target_: awnet_monai.GrowStructuresd, keys: pred}
  - _target_: awnet_monai.DenseCRFd
    keys: pred
    spacing: [[1.4, 2.5], [1.4, 2.5], [4, 12]]
    trust: 0.8
    smoothness_weight: 5
    smoothness_mm: 4
labelling:
  _target_: awnet_monai.LabelScans
  trainer: "@cluster_trainer"
  inferer: "@cluster_inferer"
  refinement: "@refinement"
  companions:
    _target_: awnet_monai.Cases
    find: $awnet_monai.companion_scans
    dataset_dir: "@dataset_dir"
    sequences: "@other_sequences"
    but: "@sequence"
  companion_refinement:
    - _target_: awnet_monai.DenseCRFd
      keys: pred
      spacing: [[1.4, 2.5], [1.4, 2.5], [4, 12]]
      trust: 0.7
      smoothness_mm: 4
      appearance_weight: 7
      appearance_mm: 12
      appearance_intensity: 0.03

# Stage 4: a U-Net learns from the masks.
augmentations:
  - {_target_: awnet_monai.RandWarpd, keys: [image, body, label], size: [96, 72, 32]}
  - {_target_: awnet_monai.RandRemapd, keys: image, prob: 0.15}
  - {_target_: awnet_monai.RandContrastd, keys: image, prob: 0.85}
loss: {_target_: DiceCELoss, softmax: true, include_background: false, squared_pred: true}
schedule: {_target_: awnet_monai.CosineSchedule, peak: $@plan.learning_rate}
network_def:
  _target_: awnet_monai.AttentionWNet3D
  out_channels: $@model.out_channels
  widths: "@widths"
  attention: "@attention"
  reconstruction: false
network: {_target_: awnet_monai.starting_network, network: "@network_def", weights: $@plan.weights, seed: "@seed"}

train:
  preprocessing: {_target_: Compose, transforms: "@augmentations"}
  dataset:
    _target_: awnet_monai.SampleSet
    data:
      _target_: awnet_monai.Cases
      find: $awnet_monai.training_scans
      dataset_dir: "@dataset_dir"
      sequence: "@sequence"
      labelled: "@labelled"
      but: "@reference_label"
      structures: $@model.names
    prepare: "@preparation"
    transform: "@train#preprocessing"
  inferer:
    _target_: awnet_monai.OverlapInferer
    window: $@model.window
    stride: $@model.stride
    activation: $@model.activation
    precision: "@precision"
  handlers:
    - _target_: TensorBoardStatsHandler
      summary_writer: {_target_: awnet_monai.LogWriter, log_dir: '$f"{@output_dir}/training/logs/masks"'}
      iteration_log: false
  trainer:
    _target_: awnet_monai.Trainer
    device: $awnet_monai.choose_device(@device)
    max_epochs: "@epochs"
    epoch_length: "@epoch_length"
    network: "@network"
    objective: {_target_: awnet_monai.SupervisedObjective, loss: "@loss", model: "@model"}
    dataset: "@train#dataset"
    batch_size: 1
    schedule: "@schedule"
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
  postprocessing:
    _target_: Compose
    transforms:
      - {_target_: awnet_monai.MergeChannelsd, keys: pred, model: "@model"}
      - {_target_: awnet_monai.ThresholdStructuresd, keys: pred, model: "@model"}
      - {_target_: awnet_monai.KnownOnlyd, keys: [pred, label]}
  key_metric:
    val_dice: {_target_: MeanDice, output_transform: "$monai.handlers.from_engine(['pred', 'label'])"}
  evaluator:
    _target_: SupervisedEvaluator
    device: $awnet_monai.choose_device(@device)
    val_data_loader: {_target_: awnet_monai.OneByOne, dataset: "@validate#dataset"}
    network: "@network"
    inferer: "@validate#inferer"
    postprocessing: "@validate#postprocessing"
    key_val_metric: "@validate#key_metric"

publish: {_target_: awnet_monai.Publisher, bundle_root: "@bundle_root", output_dir: "@output_dir", finetune: "@finetune"}
stages:  # the first three are left out if every scan has a label
  - "@clustering"
  - "@naming"
  - "@labelling"
  - {_target_: awnet_monai.Fit, trainer: "@train#trainer", publish: "@publish"}
program: {_target_: awnet_monai.Training, plan: "@plan", stages: "@stages", trainer: "@train#trainer", publish: "@publish"}

initialize:
  - $awnet_monai.start_run("liver", "train", "program")
training:
  - $@program.run()
run: "@training"
