"""Files of rows and columns. Each becomes a `Sheet`, and then one row per item, to be sorted."""
