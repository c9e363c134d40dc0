from .constant import EveryLabel as EveryLabel
from .constant import FrequentLabels as FrequentLabels
from .kernels import LaplacianKernelRidge as LaplacianKernelRidge
from .kernels import TunedSVC as TunedSVC
from .logistic import TunedLogistic as TunedLogistic
from .per_task import PerTask as PerTask
