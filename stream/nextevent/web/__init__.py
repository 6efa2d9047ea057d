"""What nextevent serves over HTTP."""
