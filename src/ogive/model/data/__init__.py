"""From what a user passes to the complete rows of a fit, and splits of those rows."""
