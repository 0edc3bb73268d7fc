"""Bundles: finding them, opening their configs, checking settings, and writing new ones."""
