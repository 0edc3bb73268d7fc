"""The two Attention W-Nets and their blocks."""
