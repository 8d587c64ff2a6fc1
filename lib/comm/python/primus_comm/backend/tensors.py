"""Tensors as the library takes them: plain, dense and contiguous."""

import torch
from torch import Tensor


def plain(tensor: Tensor) -> Tensor:
    """The result of a functional collective is a wrapper, with no memory of its own."""
    if type(tensor).__name__ == "AsyncCollectiveTensor":
        tensor = tensor.wait()
    if tensor.layout != torch.strided:
        raise ValueError("the backend primus takes sparse tensors only in all_reduce")
    return tensor


def dense(tensor: Tensor) -> Tensor:
    """The tensor itself, or a contiguous copy."""
    if type(tensor) is not Tensor or tensor.layout != torch.strided:
        tensor = plain(tensor)
    return tensor.contiguous()


def write_back(tensor: Tensor, copy: Tensor) -> None:
    if copy is not tensor:
        # This thread may not be the caller's, which made the tensor in whatever mode.
        with torch.inference_mode():
            plain(tensor).copy_(copy)


def numbers(tensor: Tensor) -> Tensor:
    if tensor.dtype == torch.bool:
        return tensor.view(torch.uint8)
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor
