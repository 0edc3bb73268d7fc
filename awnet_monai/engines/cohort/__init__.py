"""Segmenting, measuring and scoring many cases."""
