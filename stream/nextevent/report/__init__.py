"""A trial: one pass of some history through every model, for `nextevent report`."""
