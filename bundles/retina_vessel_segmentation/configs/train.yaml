# Train on labelled fundus photographs:
#   python -m monai.bundle run training --config_file configs/train.yaml --dataset_dir DATA --output_dir NEW_BUNDLE

bundle_root: .
dataset_dir: null  # CHASE-DB1, HRF, DRIVE, STARE, images/ beside labels/, a data list, or a list of these
output_dir: "@bundle_root"
label_values: "@displayable_configs#label_values"  # what stands for each structure, in labels that have several values
ignore_values: null
device: auto
precision: auto
finetune: false  # start from this bundle's weights
part: model  # which of its networks: the name of its file in models/
seed: 0

epochs: 100
epoch_length: "@displayable_configs#epoch_length"
displayable_configs: {epoch_length: 200, label_values: null}  # MONAI Label offers these
batch_size: 3
patch_size: 192
optimizer: muon
weight_decay: 0.04
balance: false  # draw equally often from each of several data sets, whatever its size
val_fraction: 0.1
val_interval: 10
settle_batches: 150  # BatchNorm's statistics are measured anew on this many
num_workers: auto

halved: true  # the U-Nets work at half the working scale, which is twice as fast
widths: [16, 32, 48, 64, 64]
dropout: 0.0
batch_norm: true
share_weights: false
attention: type2
background: 2  # how much higher its logit starts

# With auto, each is as the plan below has it, or when fine-tuning as the weights declare it.
learning_rate: auto
structures: auto  # names, or declarations such as {name: drusen, pieces: 20}
activation: auto
threshold: auto
contrast: auto
diameters: auto
window: auto
stride: auto

imports:
  - $import awnet_monai

plan:
  _target_: awnet_monai.plan_training
  task: retina
  finetune: "@finetune"
  weights: $f"{@bundle_root}/models/{@part}.pt"
  from_scratch:
    learning_rate: 0.003
    threshold: 0.4  # for probabilities that are calibrated, F1 is greatest at half of itself
    activation: sigmoid  # for several structures, which may then overlap
    contrast: local
    diameters: [900, 1024]  # a small photo is enlarged, which finds more of its fine vessels
    window: 1088
    stride: 960
  when_finetuning:
    learning_rate: 0.0005
  given:
    learning_rate: "@learning_rate"
    structures: "@structures"
    label_values: "@label_values"
    activation: "@activation"
    threshold: "@threshold"
    contrast: "@contrast"
    diameters: "@diameters"
    window: "@window"
    stride: "@stride"
model: $@plan.model
network_def:
  _target_: awnet_monai.AttentionWNet2D
  in_channels: $@model.preparation.channels
  out_channels: $@model.out_channels
  widths: "@widths"
  dropout: "@dropout"
  batch_norm: "@batch_norm"
  share_weights: "@share_weights"
  attention: "@attention"
  halved: "@halved"
network: {_target_: awnet_monai.starting_network, network: "@network_def", weights: $@plan.weights, seed: "@seed", background: "@background"}

labels:
  _target_: awnet_monai.LabelReader
  model: "@model"
  label_values: "@label_values"
  ignore_values: "@ignore_values"
  family:
    _target_: awnet_monai.read_declaration
    _disabled_: $not @finetune
    weights: $f"{@bundle_root}/models/model.pt"
    task: retina
    companions: $awnet_monai.companions_of(@bundle_root)
preparation:
  _target_: Compose
  transforms:
    - {_target_: awnet_monai.LoadPhotod, keys: image}
    - {_target_: awnet_monai.LoadLabelsd, keys: label, reader: "@labels"}
    - {_target_: awnet_monai.PreparePhotod, keys: [image, label], preparation: $@model.preparation}
augmentations:
  - {_target_: awnet_monai.RandPatchd, keys: [image, label], size: "@patch_size", zoom: [0.5, 1.8]}
  - {_target_: awnet_monai.RandVesselsd, _disabled_: $@model.main.shape != "tree", keys: image, prob: 0.3}
  - {_target_: awnet_monai.RandLesionsd, keys: image, prob: 0.25}
  - {_target_: awnet_monai.RandAppearanced, keys: image, prob: 0.65}
loss: {_target_: torch.nn.CrossEntropyLoss}
schedule: {_target_: awnet_monai.CosineSchedule, peak: $@plan.learning_rate}

train:
  preprocessing: {_target_: Compose, transforms: "@augmentations"}
  dataset:
    _target_: awnet_monai.SampleSet
    data:
      _target_: awnet_monai.Cases
      find: $awnet_monai.labelled_photos
      dataset_dir: "@dataset_dir"
      split: train
      val_fraction: "@val_fraction"
      seed: "@seed"
      structures: $@model.names
      part: "@part"
    prepare: "@preparation"
    transform: "@train#preprocessing"
    balance: "@balance"
  inferer:
    _target_: awnet_monai.OverlapInferer
    window: $@model.window
    stride: $@model.stride
    activation: $@model.activation
    precision: "@precision"
  handlers:
    - _target_: TensorBoardStatsHandler
      summary_writer: {_target_: awnet_monai.LogWriter, log_dir: '$f"{@output_dir}/training/logs"'}
      iteration_log: false
  trainer:
    _target_: awnet_monai.Trainer
    device: $awnet_monai.choose_device(@device)
    max_epochs: "@epochs"
    epoch_length: "@epoch_length"
    network: "@network"
    objective: {_target_: awnet_monai.SupervisedObjective, loss: "@loss", model: "@model", weights: $@plan.weights, kept: $@plan.kept}
    dataset: "@train#dataset"
    batch_size: "@batch_size"
    schedule: "@schedule"
    weight_decay: "@weight_decay"
    optimizer: "@optimizer"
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
    data:
      _target_: awnet_monai.Cases
      find: $awnet_monai.labelled_photos
      dataset_dir: "@dataset_dir"
      split: validation
      val_fraction: "@val_fraction"
      seed: "@seed"
      structures: $@model.names
      part: "@part"
    prepare: "@preparation"
  postprocessing:
    _target_: Compose
    transforms:
      - {_target_: awnet_monai.MergeChannelsd, keys: pred, model: "@model"}
      - {_target_: awnet_monai.ThresholdStructuresd, keys: pred, model: "@model"}
      - {_target_: awnet_monai.KnownOnlyd, keys: [pred, label], model: "@model"}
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

publish: {_target_: awnet_monai.Publisher, bundle_root: "@bundle_root", output_dir: "@output_dir", finetune: "@finetune", part: "@part"}
stages:
  - {_target_: awnet_monai.Fit, trainer: "@train#trainer", publish: "@publish"}
program: {_target_: awnet_monai.Training, plan: "@plan", stages: "@stages", trainer: "@train#trainer", publish: "@publish"}

initialize:
  - $awnet_monai.start_run("retina", "train", "program")
training:
  - $@program.run()
run: "@training"
