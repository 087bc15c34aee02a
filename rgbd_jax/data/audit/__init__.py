"""Reading every file of a split in order to check it, and to measure its polarity."""
