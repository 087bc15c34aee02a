"""Tables, curves and picture grids."""
