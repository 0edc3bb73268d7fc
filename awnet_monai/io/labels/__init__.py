"""Labels and masks: which file is whose, and what its values mean."""
