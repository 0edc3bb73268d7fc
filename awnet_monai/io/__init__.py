"""Finding cases, reading and writing."""
