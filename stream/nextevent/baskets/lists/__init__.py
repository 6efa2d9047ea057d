"""Shoppers' lists as arrays, and the kernel that writes them as JSON."""
