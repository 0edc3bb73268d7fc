# Over train.yaml, under torchrun: DistributedDataParallel, on a GPU for each process or on the CPU.
#   torchrun --standalone --nproc_per_node 2 -m monai.bundle run training \
#     --config_file "['configs/train.yaml','configs/multi_gpu_train.yaml']" --dataset_dir DATA --output_dir NEW_BUNDLE

finalize:
  - $awnet_monai.leave_processes()
