# Train on labelled fundus photographs:
#   python -m monai.bundle run training --config_file configs/train.yaml --dataset_dir DATA --output_dir NEW_BUNDLE

bundle_root: .
dataset_dir: null  # CHASE-DB1, HRF, DRIVE, STARE, images/ beside labels/, a data list, or a list of these
output_dir: "@bundle_root"
device: auto
precision: auto
finetune: $isinstance(@train#dataset#data, list)  # start from this bundle's weights. MONAI Label passes a list
seed: 0

epochs: 180
epoch_length: "@displayable_configs#epoch_length"
displayable_configs: {epoch_length: 200}  # MONAI Label offers these
batch_size: 4
patch_size: 128
learning_rate: $0.0005 if flag(@finetune) else 0.003
weight_decay: 0.02
val_fraction: 0.1
val_interval: 20
settle_batches: 150  # BatchNorm's statistics are measured anew on this many
num_workers: $4 if awnet_monai.choose_device(@device).type == 'cuda' else 0

widths: [8, 16, 32, 64, 64]
dropout: 0.0
batch_norm: true
share_weights: true
attention: type2

# These five are saved with the weights, and inference takes them from there.
contrast: local
diameters: [512, 1024]
window: 1088
stride: 960
threshold: 0.5

imports:
  - $import awnet_monai
  - $from awnet_monai import flag

network_def:
  _target_: awnet_monai.AttentionWNet2D
  in_channels: $3 if @contrast == 'local' else 1
  widths: "@widths"
  dropout: "@dropout"
  batch_norm: $flag(@batch_norm)
  share_weights: $flag(@share_weights)
  attention: "@attention"
network:
  _target_: awnet_monai.start_from
  network: "@network_def"
  weights: $f"{@bundle_root}/models/model.pt" if flag(@finetune) else None
  seed: "@seed"

preparation:
  _target_: Compose
  transforms:
    - _target_: awnet_monai.ReadPhotod
    - _target_: awnet_monai.FindFieldOfViewd
    - _target_: awnet_monai.PreparePhotod
      diameters: "@diameters"
      contrast: "@contrast"
      training: true
augmentations:
  - {_target_: awnet_monai.RandPatchd, size: "@patch_size", zoom: [0.5, 1.35]}
  - {_target_: awnet_monai.RandLesionsd, prob: 0.25}
  - {_target_: awnet_monai.RandAppearanced, prob: 0.75}
loss:
  _target_: DiceCELoss
  softmax: true
  include_background: false
  squared_pred: true
  batch: true
schedule:
  _target_: awnet_monai.CosineSchedule
  peak: "@learning_rate"

train:
  preprocessing: {_target_: Compose, transforms: "@augmentations"}
  dataset:
    _target_: awnet_monai.SampleSet
    data: "$lambda: awnet_monai.labelled_photos(@dataset_dir, 'train', @val_fraction, @seed)"
    prepare: "@preparation"
    transform: "@train#preprocessing"
  inferer:
    _target_: awnet_monai.OverlapInferer
    window: "@window"
    stride: "@stride"
    precision: "@precision"
  handlers:
    - _target_: awnet_monai.TrainingLog
      log_dir: $f"{@output_dir}/training/logs"
  trainer:
    _target_: awnet_monai.Trainer
    device: $awnet_monai.choose_device(@device)
    max_epochs: "@epochs"
    epoch_length: "@epoch_length"
    network: "@network"
    objective: {_target_: awnet_monai.SupervisedObjective, loss: "@loss"}
    dataset: "@train#dataset"
    batch_size: "@batch_size"
    schedule: "@schedule"
    weight_decay: "@weight_decay"
    checkpoint: $f"{@output_dir}/training/checkpoint.pt"
    validator: "@validate#evaluator"
    val_interval: "@val_interval"
    settle_batches: "@settle_batches"
    handlers: "@train#handlers"
    precision: "@precision"
    num_workers: "@num_workers"
    seed: "@seed"

validate:
  inferer: "@train#inferer"
  dataset:
    _target_: awnet_monai.SampleSet
    data: "$lambda: awnet_monai.labelled_photos(@dataset_dir, 'validation', @val_fraction, @seed)"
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
    contrast: "@contrast"
    diameters: "@diameters"
    window: "@window"
    stride: "@stride"
    threshold: "@threshold"

initialize:
  - $awnet_monai.start_program()
training:
  - $@train#trainer.run()
  - $@publish(@network)
run: "@training"
