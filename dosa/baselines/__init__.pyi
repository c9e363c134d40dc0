from .constant import EveryLabel as EveryLabel
from .constant import FrequentLabels as FrequentLabels
from .cosine_kernel_ridge import CosineKernelRidge as CosineKernelRidge
from .kernels import LaplacianKernelRidge as LaplacianKernelRidge
from .kernels import TunedSVC as TunedSVC
from .logistic import TunedLogistic as TunedLogistic
from .per_task import PerTask as PerTask
from .tfidf_logistic import TfidfLogistic as TfidfLogistic
