"""Runs rules, applies waivers, and groups the facts by cause."""
