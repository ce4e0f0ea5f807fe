"""Models of data in partitions: the pieces of large files, or a Dask frame.

    source -> preparation (survey, census, learning) -> recipe -> training

Each partition is read, encoded and scored by the code that serves data in memory. These modules only
combine what the partitions report.
"""
