# Over train.yaml: semi-supervised training. Scans that have a label use it, and the rest use their refined masks.

labelled: null  # use only the first so many labels
scans: "$lambda: @discovery.pseudo_labelled(awnet_monai.few_labelled_scans(@dataset_dir, @labelled, @sequence))"
