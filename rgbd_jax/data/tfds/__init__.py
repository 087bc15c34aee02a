"""The base of the TFDS builders, and the code that reads the datasets that they build."""
