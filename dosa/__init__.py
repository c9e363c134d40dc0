"""Multi-label and continual multi-label learning with spiking neural networks."""

import lazy_loader

from dosa._utils import old_names

__version__ = "0.3.0"

# The names of __init__.pyi load on first use, so that nobody waits for a library they do not need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
old_names.serve(old_names.LIBRARY)
