"""Models and evaluations in words and tables, for a terminal or a notebook."""
