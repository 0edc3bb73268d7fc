# Over inference.yaml: draw and save the first stage's clusters, to choose the organ's. This is `awnet clusters`.

weights: $f"{@bundle_root}/models/clusters.pt"
postprocessing:
  _target_: Compose
  transforms:
    - _target_: awnet_monai.ClusterMapd
outputs:
  - {_target_: awnet_monai.VolumeOutput, column: clusters, format: "@format"}
  - {_target_: awnet_monai.ClusterPicture}
