"""From weights and arrays to saliency maps."""
