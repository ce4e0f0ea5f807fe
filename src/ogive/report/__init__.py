"""Pictures of a model, and the page that gathers them.

subjects/  a model or an estimator with its rows, as figures and the page see either
figures/   one family of figures to a file; `ogive.plot` is their public face
findings   what a model says, in sentences;  panel: the data for what_if.js;  page: the HTML file
"""
