"""Container images: OCI layouts, `docker save` archives, and SquashFS and SIF files."""
