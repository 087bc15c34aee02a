"""Generated scenes, and made-up depth for photos that have none."""
