"""Exactly once: the transactional writer, the changelog, and who may write a partition."""
