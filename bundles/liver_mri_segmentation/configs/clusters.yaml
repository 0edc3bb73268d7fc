# Over inference.yaml: draw and save the first stage's clusters, to choose the organ's. This is `awnet clusters`.

weights: $f"{@bundle_root}/models/clusters.pt"
postprocessing:
  _target_: Compose
  transforms:
    - {_target_: awnet_monai.ClusterMapd, keys: pred}
analysis#measures: null
outputs:
  - {_target_: awnet_monai.ClusterVolume, format: "@format"}
  - {_target_: awnet_monai.ClusterPicture}
evaluator#kind: clusters
