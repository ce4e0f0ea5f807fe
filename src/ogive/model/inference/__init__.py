"""Tables and tests that go on from a fit."""
