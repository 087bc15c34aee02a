"""Safe writing, a run's files, the cache, threads and the device's traits. None of it is public."""
