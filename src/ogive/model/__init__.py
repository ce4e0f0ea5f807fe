"""Statistical models: `fitting.fit` makes a `model.Model`, and `saving.load` reads one back.

    formula/     text -> Terms -> Schema -> the entries of each row
    data/        a frame or file -> Observations
    estimation/  Observations -> Fitted
    inference/   Fitted -> Record, and the tables and tests
    prediction/  Record and new rows -> probabilities -> Evaluation
    validation/  calibration, optimism and linearity
    display/     summaries as text and HTML
    partitioned/ the same steps for large files and Dask frames
    sql/         Record -> a query

A Record is all that a model knows without its training rows, and all that is saved. A Model is
built in three layers: `facts.Facts` reads the Record, `prediction.predictor.Predictor` scores new rows, and
`model.Model` adds what goes on from the fit.
"""
