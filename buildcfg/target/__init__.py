"""A machine as records."""
