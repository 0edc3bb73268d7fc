"""What is particular to label-free segmentation of MRI volumes."""
