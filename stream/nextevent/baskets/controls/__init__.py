"""A shop's control of its lists: one stage that follows any model. docs/controls.md describes it.

`stage` is the way in. It narrows a query to what may be listed, and gives it an `arrangement`,
which the ranking loop applies in `arranging`. A query that no control bears on is left as it is.
"""
