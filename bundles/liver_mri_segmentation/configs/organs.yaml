# Over train.yaml: the four organs of the shipped model, as 1 to 4 in a label map.

structures: [liver, right_kidney, left_kidney, spleen]
