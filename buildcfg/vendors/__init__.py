"""One module for each family of libraries: how to recognise it, and what it implies."""
