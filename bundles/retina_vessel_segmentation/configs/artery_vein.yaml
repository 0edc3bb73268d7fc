# Train the network that tells arteries from veins. Lay it over train.yaml.
# That is a question of context, so it sees the photo smaller, and in larger patches.

part: artery_vein
"plan#from_scratch#structures": [{name: artery, within: vessels}, {name: vein, within: vessels}]
"plan#from_scratch#diameters": [640, 640]
"plan#from_scratch#threshold": {artery: 0.5, vein: 0.5}
background: 0
epochs: 80
batch_size: 2
patch_size: 192
augmentations:
  - {_target_: awnet_monai.RandPatchd, keys: [image, label], size: "@patch_size", zoom: [0.65, 1.7]}
  - {_target_: awnet_monai.RandLesionsd, keys: image, prob: 0.15}
  - {_target_: awnet_monai.RandAppearanced, keys: image, prob: 0.6, most_blur: 2.5}
