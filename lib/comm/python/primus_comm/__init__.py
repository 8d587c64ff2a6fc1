"""Collectives over libprimuscomm, on PyTorch tensors or any buffer, without copying them.

Expert parallelism is in primus_comm.experts, which needs PyTorch.
"""

from ._library import CommError, library
from .group import Group, unique_id

__all__ = ["CommError", "Group", "unique_id"]
__version__: str = library.primuscomm_version().decode()
