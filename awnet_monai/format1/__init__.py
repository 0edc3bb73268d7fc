"""Migrations from format 1: weights, bundles, checkpoints and output folders."""
