"""Support tables and the compiled kernels that rank their rules."""
