"""Tensors in, tensors out: overlap averaging, the dense CRF and precision."""
