"""Bytes to frozen records: ELF files, static archives and device code."""
