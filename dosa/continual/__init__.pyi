from .protocols import IncrementalTask as IncrementalTask
from .protocols import class_incremental as class_incremental
