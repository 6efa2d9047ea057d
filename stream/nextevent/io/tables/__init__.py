"""Files of rows and columns: CSV, workbooks and Parquet.

A file becomes a `Sheet` (sheets.py), whose header and columns are found (header.py, columns.py).
Its layout brings it to one row per item (layouts/). DuckDB checks those rows (cleaning.py) and
sorts them into events (events.py). What a row means beyond that, such as a view or a dose that was
not given, is up to the domain's `Sources`. Rows keep their numbers, for error messages.
"""
