"""Folders, wheels and conda packages: each gives binary files and the packages that own them."""
