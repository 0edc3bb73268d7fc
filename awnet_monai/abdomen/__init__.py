"""Organs in abdominal MRI, and learning them without labels."""
