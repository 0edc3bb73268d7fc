"""DICOM: frames, the volumes that they stack into, and SEG."""
