# Over train.yaml: refine the clusters with the CRF at every step, before the N-cut loss judges them.

ncut_crf: {_target_: awnet_monai.DenseCRF, iterations: 2, smoothness_weight: 1, appearance_weight: 2}
