"""Finding cases in folders and data lists, and splitting them."""
