from . import baselines as baselines
from . import continual as continual
from . import datasets as datasets
from . import losses as losses
from . import metrics as metrics
from ._numerics.outliers import OutlierWarning as OutlierWarning
from ._utils.errors import InputError as InputError
from .base import Capabilities as Capabilities
from .cifdm.classifier import CIFDMClassifier as CIFDMClassifier
from .io.nir import export_nir as export_nir
from .io.saved_models import load_model as load_model
from .io.saved_models import save_model as save_model
from .plus.classifier import DOSAPlusClassifier as DOSAPlusClassifier
from .sequences.classifier import DOSASequenceClassifier as DOSASequenceClassifier
from .snn.classifier import DOSAClassifier as DOSAClassifier
from .snn.network import DualOutputHead as DualOutputHead
from .snn.sea import SEAClassifier as SEAClassifier

__version__: str
