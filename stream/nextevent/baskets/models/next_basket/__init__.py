"""The model of a subject's whole next basket, which the placements `basket` and `due` list from.

`situation` describes the visit, `purchases` what the subject has done with one item, `candidates`
chooses the items to score, and `features` describes each. `model` turns those into chances.
"""
