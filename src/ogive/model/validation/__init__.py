"""Whether a model can be believed: `result.validate` gathers the three checks.

calibration  do the probabilities of held-out rows come true?
optimism     how much do the training rows flatter the model? It uses `resampling`, `batch` and `measures`.
linearity    would a spline fit a numeric term better?
"""
