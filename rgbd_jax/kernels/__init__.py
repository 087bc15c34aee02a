"""The CPU's fast convolution and batch norm: Numba code that XLA calls."""
