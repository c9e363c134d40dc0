from .preprocessor import Preprocessor as Preprocessor
