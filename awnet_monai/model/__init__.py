"""What a model declares about itself, and the file that holds it with the weights."""
