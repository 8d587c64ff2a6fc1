"""DeepEP V1's interface over primus_comm. Only Buffer needs PyTorch."""

from typing import TYPE_CHECKING, Any

from primus_comm import __version__

from .utils import Config, EventHandle, EventOverlap

if TYPE_CHECKING:
    from .buffer import Buffer, topk_idx_t

__all__ = ["Buffer", "Config", "EventHandle", "EventOverlap", "__version__", "topk_idx_t"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import buffer

    return getattr(buffer, name)
