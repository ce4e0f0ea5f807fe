"""From a formula to columns: parse it, learn levels and knots, and encode rows."""
