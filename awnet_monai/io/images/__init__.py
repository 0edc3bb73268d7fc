"""Photos and volumes, from their files and back."""
