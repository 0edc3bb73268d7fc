# Train the network that finds the optic disc and the fovea. Lay it over train.yaml.

part: landmarks
"plan#from_scratch#structures": [disc, fovea]
"plan#from_scratch#contrast": wide
"plan#from_scratch#diameters": [288, 288]
"plan#from_scratch#threshold": {disc: 0.55, fovea: 0.2}
"plan#from_scratch#learning_rate": 0.004
epochs: 50
val_interval: 5
batch_size: 3
patch_size: 192
augmentations:
  - {_target_: awnet_monai.RandPatchd, keys: [image, label], size: "@patch_size", zoom: [0.6, 1.9]}
  - {_target_: awnet_monai.RandFieldd, keys: [image, label], prob: 0.4}
  - {_target_: awnet_monai.RandLesionsd, keys: image, prob: 0.3}
  - {_target_: awnet_monai.RandAppearanced, keys: image, prob: 0.6, most_blur: 1.9}
