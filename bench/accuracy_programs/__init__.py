"""Draws C programs with known memory faults, and healthy ones that look like them."""
