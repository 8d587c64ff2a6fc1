"""DeepEP's interface over primus_comm: V1's Buffer and V2's ElasticBuffer, which need PyTorch."""

import importlib
from typing import TYPE_CHECKING, Any

from primus_comm import __version__

from .utils import Config, EventHandle, EventOverlap

if TYPE_CHECKING:
    from .buffer import Buffer, topk_idx_t
    from .elastic import ElasticBuffer, EPHandle

__all__ = [
    "Buffer",
    "Config",
    "EPHandle",
    "ElasticBuffer",
    "EventHandle",
    "EventOverlap",
    "__version__",
    "topk_idx_t",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = ".elastic" if name in ("ElasticBuffer", "EPHandle") else ".buffer"
    return getattr(importlib.import_module(home, __name__), name)
