# Over inference.yaml: draw Seg-Grad-CAM and the attention maps beside each mask. This is `awnet explain`.

layer: second.up.2.block
+pictures:
  - {_target_: awnet_monai.Explanation, network: "@network_def", layer: "@layer", model: "@model"}
