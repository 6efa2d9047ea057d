"""With `--horizon`: the chance that an outcome first occurs within that time.

`windows` says what each patient adds to the life tables, and `follow_up` adds it as the feed's
`clock` passes. `estimate` turns the tables into figures, for lists and for `answers`. `forecasts`
and `validation` check those figures against what came.
"""
