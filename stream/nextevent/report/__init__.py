"""`nextevent report`: a trial of the models on some history, and the page that tells of it.

`survey` reads the input once for its dates, and `run` replays it, with any `given_lists` as one
more model. `samples` picks the lists and rules to show, `verdict` gives the answer, `advice` the
settings, and `page` writes them all out. `config` saves the settings that are advised.
"""
