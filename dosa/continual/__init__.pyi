from .ewc import EWC as EWC
from .fine_tuning import FineTuning as FineTuning
from .l3a import L3A as L3A
from .lwf import LwF as LwF
from .protocols import IncrementalTask as IncrementalTask
from .protocols import class_incremental as class_incremental
from .replay import Replay as Replay
from .strategy import Strategy as Strategy
