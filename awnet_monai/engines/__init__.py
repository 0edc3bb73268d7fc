"""Training and the batch runner, on MONAI's ignite engines."""
