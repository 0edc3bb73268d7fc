# Over train.yaml: stop at the W-Net, with no self-training. Its named clusters and the CRF are the model.

stages:
  - "@clustering"
  - "@naming"
  - {_target_: awnet_monai.PublishClusters, publish: "@publish"}
