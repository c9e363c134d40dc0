import sys
from importlib import import_module, invalidate_caches

from dosa._numerics import jit

KERNEL = """
from dosa._numerics.jit import kernel
from parcel.parts.sums import total

@kernel
def answer():
    return total()
"""
SUMS = """
import numba
from parcel.constants import VALUE

@numba.njit
def total():
    return VALUE + 1
"""


def test_the_cache_notices_an_edit_two_imports_away_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def after_writing(files):
        """The kernel's result as a new process would find it, and whether it was cached."""
        for name, text in files.items():
            (path := tmp_path / "parcel" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        invalidate_caches()
        jit._folder_for.cache_clear()
        answer = import_module("parcel.kernels.main").answer
        result = answer(), bool(answer.stats.cache_hits)
        for name in [name for name in sys.modules if name.startswith("parcel")]:
            del sys.modules[name]
        return result

    files = {"kernels/main.py": KERNEL, "parts/sums.py": SUMS, "constants.py": "VALUE = 1"}
    assert after_writing(files) == (2, False)
    assert after_writing({"kernels/other.py": ""}) == (2, True)
    assert after_writing({"constants.py": "VALUE = 5"}) == (6, False)
