"""Training: its plan, its stages and the engine that they run on."""
