"""What is particular to fundus photographs."""
