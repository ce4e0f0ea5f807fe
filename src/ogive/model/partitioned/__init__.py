"""Models of data in partitions: the pieces of large files, or a Dask frame.

    source -> preparation (a survey, then a census) -> learning (the schema) -> recipe -> training

Each partition is read, encoded and scored by the code that serves data in memory. These modules only
combine what the partitions report.
"""
