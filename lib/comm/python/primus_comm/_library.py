"""primuscomm.h, for ctypes."""

import ctypes
import os
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

NAME = "libprimuscomm.so.1"
# In the order of the enumerators, as PyTorch and NumPy spell them.
TYPES = "float32 float64 bfloat16 float16 int8 uint8 int16 int32 uint32 int64 uint64".split()  # noqa: SIM905
OPS = ["sum", "product", "min", "max", "average"]
COLLECTIVES = ["allreduce", "allgather", "reducescatter", "alltoall", "other"]
CPU, CUDA, HIP = range(3)


class CommError(RuntimeError):
    """`status` is the primuscomm_status."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def structure(**fields: Any) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


JoinOptions = structure(
    id=c_char_p, rank=c_int32, size=c_int32, timeout=c_double, without_absent=c_int32
)
Queue = structure(device=c_void_p, stream=c_void_p)
Transfer = structure(data=c_void_p, bytes=c_size_t, peer=c_int32, sends=c_int32)
Routing = structure(topk_idx=c_void_p, tokens=c_int32, topk=c_int32, experts=c_int32, ranks=c_int32)
RowTable = structure(
    slots=c_void_p,
    destinations=c_void_p,
    first_rows=c_void_p,
    tokens=c_int32,
    fanout=c_int32,
    aligned=c_int32,
)
RowSum = structure(type=c_int, hidden=c_int32, weights=c_void_p, biases=c_void_p * 2)
Fp8Shape = structure(tokens=c_int32, hidden=c_int32, format=c_int, round_scale=c_int32)
EpHandle = structure(
    routing=Routing,
    layout=c_void_p * 7,
    max_tokens=c_int32,
    rows=c_int32,
    ranges=c_void_p,
    sources=c_void_p,
    totals=c_void_p,
    most_tokens=c_void_p,
)
EP_ARRAYS = 4
EpArray = structure(tokens=c_void_p, received=c_void_p, row_bytes=c_size_t)
EpPayload = structure(arrays=EpArray * EP_ARRAYS, cast=POINTER(Fp8Shape), received_scales=c_void_p)
PlanFacts = structure(
    name=c_char_p,
    id=c_char_p,
    collective=c_int,
    ranks=c_int32,
    ranks_per_node=c_int32,
    in_place=c_int32,
    input_chunks=c_int32,
    output_chunks=c_int32,
    alignment=c_uint64,
    min_bytes=c_uint64,
    max_bytes=c_uint64,
)
PlanRequest = structure(
    collective=c_int,
    source=c_void_p,
    target=c_void_p,
    input_bytes=c_size_t,
    type=c_int,
    op=c_int,
    queue=c_void_p,
)

CODES = {
    "p": c_void_p,
    "z": c_size_t,
    "i": c_int32,
    "l": c_int64,
    "u": c_uint64,
    "d": c_double,
    "s": c_char_p,
    "-": None,
    "I": POINTER(c_int32),
}
# RESULT:ARGUMENTS. Without a result, it is a status.
SIGNATURES = {
    "version": "s:",
    "last_error": "s:",
    "device_open": ":iip",
    "id_create": ":p",
    "join": ":pp",
    "split": ":piip",
    "leave": "-:p",
    "abort": "-:ps",
    "health": ":p",
    "set_timeout": "-:pd",
    "rank": "i:p",
    "size": "i:p",
    "host_number": "i:pi",
    "transport": "s:pi",
    "barrier": ":p",
    "allreduce": ":pppziip",
    "reduce_scatter": ":pppziip",
    "reduce": ":pppziiip",
    "allgather": ":pppzp",
    "broadcast": ":pppzip",
    "alltoall": ":pppzp",
    "alltoallv": ":pppppp",
    "exchange": ":ppzp",
    "ranks_per_node": "i:p",
    "plan_parse": ":szp",
    "plan_free": "-:p",
    "plan_about": "p:p",
    "plan_tag": "s:pzp",
    "plan_set_tag": ":psu",
    "plan_runs": "u:p",
    "plan_verify": ":pp",
    "plan_draw": ":ps",
    "plan_run": ":ppp",
    "register_plan": ":p",
    "unregister_plans": "-:",
    "set_selector": "-:pp",
    "ep_layout": ":pppp",
    "ep_scatter": ":pppzp",
    "ep_gather": ":ppppp",
    "ep_cast_fp8": ":pppppp",
    "ep_route": ":pppipp",
    "ep_route_free": "-:p",
    "ep_received": "l:pi",
    "ep_expert_counts": "I:p",
    "ep_dispatch": ":ppzpp",
    "ep_dispatch_topk": ":ppppp",
    "ep_combine": ":ppppp",
    "ep_enqueue_dispatch": ":ppppp",
    "ep_enqueue_combine": ":ppppppp",
    "ep_complete": ":pup",
    "wait": ":pp",
    "set_max_blocks": "-:pi",
}
# Each of these also has a version that only enqueues.
ENQUEUED = "allreduce reduce_scatter reduce allgather broadcast alltoall alltoallv exchange".split()  # noqa: SIM905
SIGNATURES |= {f"enqueue_{name}": SIGNATURES[name] for name in ENQUEUED}


def find() -> str:
    """Finds the library in the package, else in the package's prefix, else on the linker's path."""
    here = Path(__file__).absolute()
    places = [here.parent / NAME, *(folder / "lib" / NAME for folder in here.parents[1:5])]
    found = (str(path) for path in places if path.exists())
    return os.environ.get("PRIMUSCOMM_LIBRARY") or next(found, NAME)


def raise_failure(status: Any, *_: Any) -> Any:
    if status:
        raise CommError(library.primuscomm_last_error().decode(errors="replace"), status)


def load() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(find())
    except OSError as error:
        raise ImportError(
            f"{error}; install libprimuscomm, or name it in PRIMUSCOMM_LIBRARY"
        ) from None
    for name, signature in SIGNATURES.items():
        result, arguments = signature.split(":")
        function = getattr(loaded, f"primuscomm_{name}")
        function.argtypes = [CODES[code] for code in arguments]
        function.restype = CODES[result or "i"]
        if not result:
            function.errcheck = raise_failure
    return loaded


library = load()
