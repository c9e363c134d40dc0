from .catalogue import load as load
from .dataset import Dataset as Dataset
from .download import UnavailableError as UnavailableError
from .reading import read as read
