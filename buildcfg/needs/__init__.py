"""What files need of a machine, worked out once for `verify`, `inspect`, `diff` and `matrix`."""
