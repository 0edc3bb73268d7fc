# Over inference.yaml or evaluate.yaml: the W-Net that saw no label. Its named clusters, the CRF and the largest piece.

weights: $f"{@bundle_root}/models/clusters.pt"
