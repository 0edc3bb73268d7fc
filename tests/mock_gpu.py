"""Importing this gives torch a second device, `mock`, which computes on the CPU but keeps a GPU's rules.

Its tensors mix with no others, are no arrays, and cannot be used in a forked process. So it finds a tensor that was
left on the wrong device. It says nothing of a GPU's kernels, rounding, memory or speed.
"""

import os

import torch
from torch.utils import _pytree, backend_registration

_PROCESS = os.getpid()
_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_SET = torch.ops.aten.set_.source_Storage_storage_offset
_CROSSING = {"copy_", "_to_copy"}
_INDEXING = {"index", "index_put_", "_index_put_impl_"}  # whose indices may be on the CPU


class _Module(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


def _point(tensor, storage, like):
    return _SET.redispatch(_CPU, tensor, storage, like.storage_offset(), like.shape, like.stride())


def _on_cpu(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if isinstance(value, torch.UntypedStorage):
        return value.memory
    if isinstance(value, torch.Tensor) and value.device == DEVICE:
        return _point(torch.empty(0, dtype=value.dtype), value.untyped_storage().memory, value)
    return value


def _storage_over(memory):
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), DEVICE, memory.nbytes())
    storage.memory = memory
    return storage


def _on_device(value, tensor=None):
    tensor = torch._C._acc.create_empty_tensor((0,), value.dtype) if tensor is None else tensor
    return _point(tensor, _storage_over(value.untyped_storage()), value)


def _clone(storage, clone=torch.UntypedStorage.clone):
    """For `deepcopy`: the device has no allocator."""
    return _storage_over(clone(storage.memory)) if storage.device == DEVICE else clone(storage)


def _kernel(op):
    name = op.overloadpacket.__name__

    def run(*args, **kwargs):
        if os.getpid() != _PROCESS:
            raise RuntimeError(f"{op} ran on the device in a forked process")
        checked = _pytree.tree_leaves((args[:1], args[2:]) if name in _INDEXING else (args, kwargs))
        if name not in _CROSSING and any(isinstance(x, torch.Tensor) and x.is_cpu and x.ndim for x in checked):
            raise RuntimeError(f"{op} was given tensors on two devices")
        given, shape = _pytree.tree_flatten((args, kwargs))
        aliases = [_on_cpu(value) for value in given]
        args, own = _pytree.tree_unflatten(aliases, shape)
        result = op(*args, **own)
        if kwargs.get("device") == torch.device("cpu"):
            return result

        def back(value):
            for before, alias in zip(given, aliases, strict=True):
                if value is alias:
                    return before if before is alias else _on_device(alias, before)
            return _on_device(value)

        return _pytree.tree_map_only(torch.Tensor, back, result)

    return run


backend_registration._setup_privateuseone_for_python_backend("mock", _Module())
DEVICE = torch.device("mock", 0)
torch.UntypedStorage.clone = _clone
_LIBRARY = torch.library.Library("aten", "IMPL")
_COMPOSED = ["copy_", "_to_copy", "convolution", "convolution_backward"]
for _full in {*torch._C._dispatch_get_registrations_for_dispatch_key("CPU"), *(f"aten::{n}" for n in _COMPOSED)}:
    _space, _, _name = _full.partition("::")
    if _space == "aten":
        _packet, _, _overload = _name.partition(".")
        _op = getattr(getattr(torch.ops.aten, _packet), _overload or "default")
        _LIBRARY.impl(_op, _kernel(_op), "PrivateUse1")
