"""Statistical models: `fitting.fit` makes a `model.Model`, and `saving.load` reads one back.

    formula/     text -> Terms -> Schema -> the entries of each row
    preparation  data -> Observations;  recipe: Observations -> Fitted;  inference/recording: Fitted -> Record
    partitioned/ the same steps for large files and Dask frames

A Record is all that a model knows without its training rows, and all that is saved.
"""
