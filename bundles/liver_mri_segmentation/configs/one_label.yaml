# Over train.yaml: learn from the reference's label and no other, by self-training on the unlabelled rest.

learn_reference: true
