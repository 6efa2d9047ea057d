"""Files of rows and columns: CSV, workbooks and Parquet.

A file becomes a `Sheet` (sheets.py), whose header and columns are found (header.py, columns.py).
Its layout brings it to one row per item (layouts/). DuckDB checks those rows (cleaning.py) and
sorts them into events (events.py). Rows keep their numbers throughout, for error messages.
"""
