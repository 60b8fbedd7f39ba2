"""Reports a TT-NN program's ops, Python lines and regions to the ttsim simulator, for profiles and error reports.

Use `ttsim.region` to name a part of the program. On a card, or under another simulator, the package does nothing.
"""

from . import _ttnn
from ._region import region

__all__ = ["region"]

_ttnn.ask_for_op_log()
_ttnn.attach()
