"""Choosing C, the kernel's parameters and the scaling from held-out rows."""
