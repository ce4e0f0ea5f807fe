from hypothesis import settings

# The first example of a test may compile kernels, so there is no deadline.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
