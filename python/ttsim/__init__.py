"""Tells the ttsim simulator what a TT-NN program is doing. On a card, or under another simulator, it does nothing."""

from . import _ttnn
from ._region import region

__all__ = ["region"]

_ttnn.ask_for_op_log()
_ttnn.attach()
