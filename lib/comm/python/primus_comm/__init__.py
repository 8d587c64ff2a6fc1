"""Collectives over libprimuscomm, on PyTorch tensors or any buffer, without copying them.

Expert parallelism is in primus_comm.experts, which needs PyTorch. Where that is installed,
importing this package registers the torch.distributed backend "primus".
"""

from importlib.util import find_spec

from ._library import CommError, library
from .dsl import AlgoSpec, Rank, compile
from .group import Group, unique_id
from .plans import BUILT_IN, Plan, Request, register_plan, set_selector, unregister_plans

__all__ = [
    "BUILT_IN",
    "AlgoSpec",
    "CommError",
    "Group",
    "Plan",
    "Rank",
    "Request",
    "compile",
    "register_plan",
    "set_selector",
    "unique_id",
    "unregister_plans",
]
__version__: str = library.primuscomm_version().decode()

if find_spec("torch"):
    from . import backend

    backend.register()
