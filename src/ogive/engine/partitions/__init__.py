"""Rows that are in a file's batches or on a cluster's workers, and never in one place."""

from ogive.engine.partitions.base import Batches, Partitions
from ogive.engine.partitions.loss import PartitionedLoss, partitioned_loss

__all__ = ["Batches", "PartitionedLoss", "Partitions", "partitioned_loss"]
