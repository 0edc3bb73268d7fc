"""The soft N-cut loss and the training objectives."""
