"""What the TFDS builders share, and reading what they built."""
