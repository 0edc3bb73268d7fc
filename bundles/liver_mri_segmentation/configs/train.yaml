# Train on unlabelled scans: a W-Net learns clusters, and then a U-Net teaches itself from their masks.
#   python -m monai.bundle run training --config_file configs/train.yaml --dataset_dir DATA --output_dir NEW_BUNDLE

bundle_root: .
dataset_dir: null  # DICOM series, NIfTI, NRRD or MetaImage at any depth, the CHAOS layout, a data list, or a list of these
output_dir: "@bundle_root"
reference: null  # one scan whose label names the organs' clusters
reference_label: null
clusters: null  # or their numbers, as `awnet clusters` shows them
learn_reference: false  # train on that label itself, with no clusters
least_match: 0.5  # stop if masks to be learnt from have less Dice than this with the reference's label
least_confidence: 0.7  # a network's mask with less is not learnt from
features: facebook/dinov2-small  # on the Hugging Face hub, or its folder, or null for none
labelled: 0  # how many of the scans' own labels to read
label_values: "@displayable_configs#label_values"  # what stands for each structure, in labels that have several values
ignore_values: null
sequence: InPhase  # in the CHAOS layout
other_sequences: [OutPhase, T2SPIR]  # where it has these, the last stage learns them too
device: auto
precision: auto
finetune: false  # start from this bundle's weights, which also label any scans that have no label
seed: 0

epochs: 40
cluster_epochs: 16  # the W-Net's, unless epochs is fewer
draft_epochs: 15  # likewise the draft's
epoch_length: "@displayable_configs#epoch_length"
displayable_configs: {epoch_length: 100, label_values: null}  # MONAI Label offers these
cluster_learning_rate: 0.01
optimizer: muon
weight_decay: 0.04
invented: 0.35  # the share of samples that get an invented contrast
val_interval: 10
num_workers: auto

cluster_count: 192
cluster_widths: [32, 32, 64, 64]
cluster_spacing: [[5, 5], [5, 5], [5.5, 9]]
reconstruction: true  # the W-Net's second U-Net
widths: [32, 32, 64, 64, 64]
fold: 2
planar: true
background: 4  # how much higher its logit starts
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
    learning_rate: 0.008
    activation: softmax  # for several structures, which may then not overlap
    spacing: [[2.5, 2.5], [2.5, 2.5], [5, 9]]  # least and greatest step in mm: left to right, back to front, foot to head
    body_only: true
    second_look: true
    crf_settings: {trust: 1, smoothness_weight: 0.5, appearance_weight: 4, appearance_mm: 12, for_ml: 1500}
    window: [192, 160, 48]
    stride: [128, 112, 32]
  when_finetuning:
    learning_rate: 0.002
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

describer:
  _target_: awnet_monai.Describer
  _disabled_: $@features is None
  source: "@features"
  folder: $f"{@output_dir}/training/features"
  device: $awnet_monai.choose_device(@device)
  precision: "@precision"
reference_scan:
  _target_: awnet_monai.Reference
  scans:
    _target_: awnet_monai.SampleSet
    data:
      _target_: awnet_monai.Cases
      find: $awnet_monai.reference_scan
      reference: "@reference"
      label: "@reference_label"
      sequence: "@sequence"
    prepare: "@preparation"
  labels: "@labels"
  least_match: "@least_match"
  kept: $@plan.kept

# A W-Net learns clusters, from no labels, and some are named for each organ.
cluster_model:
  _target_: awnet_monai.cluster_model
  model: "@model"
  spacing: "@cluster_spacing"
  crf_settings: {iterations: 8, appearance_weight: 8, appearance_mm: 22, appearance_intensity: 0.04, for_ml: 1500, margin_mm: 25}
cluster_features: {_target_: awnet_monai.ClusterFeaturesd, _disabled_: $@features is None, describer: "@describer"}
ncut: {_target_: awnet_monai.SoftNCutLoss, radius: 9.5, sigma_intensity: 0.05, sigma_spatial: 16, spacing: [5, 5, 8]}
ncut_weight: 0.015
ncut_crf: null
cluster_augmentations:
  - {_target_: awnet_monai.RandWarpd, keys: [image, body, features], size: [64, 48, 16], bend: 0.02, whole_slices: 0.5}
  - {_target_: awnet_monai.RandContrastd, keys: image, prob: 0.8, strength: 0.6}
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
      planar: "@planar"
      reconstruction: "@reconstruction"
      features: $getattr(@cluster_features, "channels", 0)
    seed: "@seed"
  objective: {_target_: awnet_monai.WNetObjective, ncut: "@ncut", ncut_weight: "@ncut_weight", crf: "@ncut_crf"}
  dataset:
    _target_: awnet_monai.SampleSet
    data: []  # its stage supplies them
    prepare:
      _target_: Compose
      transforms:
        - {_target_: awnet_monai.LoadScand, keys: image}
        - {_target_: awnet_monai.PrepareScand, keys: image, preparation: $@cluster_model.preparation}
    transform: {_target_: Compose, transforms: "@cluster_augmentations"}
  batch_size: 1
  schedule: {_target_: awnet_monai.CosineSchedule, peak: "@cluster_learning_rate"}
  optimizer: "@optimizer"
  checkpoint: $f"{@output_dir}/training/clusters.pt"
  handlers:
    - _target_: TensorBoardStatsHandler
      summary_writer: {_target_: awnet_monai.LogWriter, log_dir: '$f"{@output_dir}/training/logs/clusters"'}
      iteration_log: false
  precision: "@precision"
  num_workers: "@num_workers"
  seed: "@seed"
clustering:
  _target_: awnet_monai.LearnClusters
  trainer: "@cluster_trainer"
  model: "@cluster_model"
  publish: "@publish"
  features: "@cluster_features"
naming_augmentations:
  - {_target_: awnet_monai.RandWarpd, keys: [image, body, label], size: [96, 80, 48], bend: 0.02}
  - {_target_: awnet_monai.RandContrastd, keys: image, prob: 0.8, strength: 0.6}
naming:
  _target_: awnet_monai.NameClusters
  teaching: "@teaching"
  publish: "@publish"
  reference: "@reference_scan"
  augmentation: {_target_: Compose, transforms: "@naming_augmentations"}

# The first masks of the unlabelled scans.
refinement:
  - {_target_: awnet_monai.DenseCRFd, keys: pred, model: "@cluster_model", trust: 0.98}
teaching:
  _target_: awnet_monai.Teaching
  prepare: "@preparation"
  refinement: "@refinement"
  device: $awnet_monai.choose_device(@device)
  precision: "@precision"
mask_folder:
  _target_: awnet_monai.MaskFolder
  folder: $f"{@output_dir}/training"
  teaching: "@teaching"
  companions:
    _target_: awnet_monai.Cases
    find: $awnet_monai.companion_scans
    dataset_dir: "@dataset_dir"
    sequences: "@other_sequences"
    but: "@sequence"
  companion_refinement:
    - _target_: awnet_monai.DenseCRFd
      keys: pred
      trust: 0.7
      smoothness_mm: 4
      appearance_weight: 7
      appearance_mm: 12
      appearance_intensity: 0.03

# A U-Net learns from the masks.
augmentations:
  - _target_: awnet_monai.RandWarpd
    keys: [image, label]
    size: [128, 96, 32]
    scale: 0.17
    bend: 0.035
    slice_mm: [5, 9]
    whole_slices: 0.4
    partial: 0.3
  - {_target_: awnet_monai.RandRemapd, keys: image, prob: "@invented"}
  - {_target_: awnet_monai.RandContrastd, keys: image, prob: 0.85}
loss: {_target_: DiceCELoss, softmax: true, include_background: false, squared_pred: true}
schedule: {_target_: awnet_monai.CosineSchedule, peak: $@plan.learning_rate}
network_def:
  _target_: awnet_monai.AttentionWNet3D
  out_channels: $@model.out_channels
  widths: "@widths"
  attention: "@attention"
  reconstruction: false
  fold: "@fold"
  planar: "@planar"
network: {_target_: awnet_monai.starting_network, network: "@network_def", weights: $@plan.weights, seed: "@seed", background: "@background"}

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
    objective: {_target_: awnet_monai.SupervisedObjective, loss: "@loss", model: "@model", weights: $@plan.weights, kept: $@plan.kept}
    dataset: "@train#dataset"
    batch_size: 1
    schedule: "@schedule"
    weight_decay: "@weight_decay"
    optimizer: "@optimizer"
    checkpoint: $f"{@output_dir}/training/checkpoint.pt"
    validator: "@validate#evaluator"
    val_interval: "@val_interval"
    handlers: "@train#handlers"
    precision: "@precision"
    num_workers: "@num_workers"
    seed: "@seed"

draft_trainer:
  _target_: awnet_monai.Trainer
  name: drafting
  device: $awnet_monai.choose_device(@device)
  max_epochs: $min(@epochs, @draft_epochs)
  epoch_length: "@epoch_length"
  network: "@network"
  objective: "@train#trainer#objective"
  dataset: {_target_: awnet_monai.SampleSet, data: [], prepare: "@preparation", transform: "@train#preprocessing"}
  batch_size: 1
  schedule: "@schedule"
  weight_decay: "@weight_decay"
  optimizer: "@optimizer"
  checkpoint: $f"{@output_dir}/training/draft.pt"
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
start:
  _target_: awnet_monai.Start
  plan: "@plan"
  reference: "@reference_scan"
  clusters: "@clusters"
  learn_reference: "@learn_reference"
stages:  # the start chooses one source of first masks. If every scan has a label, only the last stage runs
  - "@clustering"
  - "@naming"
  - {_target_: awnet_monai.LabelByClusters, masks: "@mask_folder", reference: "@reference_scan"}
  - {_target_: awnet_monai.LabelByMatching, masks: "@mask_folder", describer: "@describer"}
  - _target_: awnet_monai.LabelByWeights
    weights: $@plan.weights
    masks: "@mask_folder"
    reference: "@reference_scan"
    least: "@least_confidence"
    refinement:
      - {_target_: awnet_monai.DenseCRFd, keys: pred, model: "@model"}
  - {_target_: awnet_monai.LabelByDraft, trainer: "@draft_trainer", masks: "@mask_folder", reference: "@reference_scan", least: "@least_confidence"}
  - {_target_: awnet_monai.Fit, trainer: "@train#trainer", publish: "@publish", fitted: $@teaching.fitted}
program:
  _target_: awnet_monai.Training
  plan: "@plan"
  start: "@start"
  stages: "@stages"
  trainer: "@train#trainer"
  publish: "@publish"

initialize:
  - $awnet_monai.start_run("liver", "train", "program")
training:
  - $@program.run()
run: "@training"
