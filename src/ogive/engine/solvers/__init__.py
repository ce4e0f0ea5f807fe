"""One Newton loop, and the ways in which it gets its steps."""
