"""Where a tensor's or a buffer's bytes lie."""

import ctypes
import functools
import sys
from typing import Any, NamedTuple

from ._library import CPU, CUDA, HIP, TYPES, Queue, library

Array = Any  # a torch.Tensor, or anything with the buffer protocol


class View(NamedTuple):
    address: Any
    bytes: int
    elements: int
    dtype: str
    gpu: int | None

    @property
    def type(self) -> int:
        if self.dtype not in TYPES:
            raise TypeError(f"{self.dtype} cannot be reduced; there are {', '.join(TYPES)}")
        return TYPES.index(self.dtype)


def view_buffer(array: Array, writes: bool) -> View:
    memory = memoryview(array)
    if not memory.c_contiguous or (writes and memory.readonly):
        raise ValueError("an array must be contiguous, and an output writable")
    code = memory.format.lstrip("@=<")
    kinds = [("efd", "float"), ("bhilq", "int"), ("BHILQ", "uint")]
    names = (f"{kind}{8 * memory.itemsize}" for codes, kind in kinds if code in codes)
    holder = ctypes.c_char * memory.nbytes
    data = holder.from_buffer_copy(memory) if memory.readonly else holder.from_buffer(memory)
    return View(
        ctypes.cast(data, ctypes.c_void_p),
        memory.nbytes,
        memory.nbytes // memory.itemsize,
        next(names, memory.format),
        None,
    )


@functools.cache
def name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def view(array: Array, writes: bool = False) -> View:
    if not hasattr(array, "data_ptr"):
        return view_buffer(array, writes)
    if not array.is_contiguous() or not (array.is_cpu or array.is_cuda):
        raise ValueError("a tensor must be contiguous, and on the CPU or a CUDA or ROCm GPU")
    gpu = array.device.index if array.is_cuda else None
    return View(array.data_ptr(), array.nbytes, array.numel(), name_of(array.dtype), gpu)


@functools.cache
def device(gpu: int | None) -> int | None:
    backend = CPU if gpu is None else HIP if sys.modules["torch"].version.hip else CUDA
    handle = ctypes.c_void_p()
    library.primuscomm_device_open(backend, gpu or 0, ctypes.byref(handle))
    return handle.value


def stream(gpu: int | None) -> int | None:
    return None if gpu is None else int(sys.modules["torch"].cuda.current_stream(gpu).cuda_stream)


def queue(*views: View) -> Any:
    gpus = {one.gpu for one in views} or {None}
    if len(gpus) > 1:
        raise ValueError("the arrays of one call must be on one device")
    (gpu,) = gpus
    return None if gpu is None else ctypes.byref(Queue(device(gpu), stream(gpu)))
