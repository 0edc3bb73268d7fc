"""Tensors in, tensors out: overlap averaging, the dense CRF, precision and the steps to a mask."""
