"""The public function behind each command. `rgbd_jax` itself has them all as attributes."""
