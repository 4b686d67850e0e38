"""Teaches Numba the records of `core.records`, as bare pointers without reference counts."""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from ..core import buffers
from ..core.faults import Fault
from ..core.records import Routine, Word
from . import structs

SCALARS: dict[Any, Any] = {
    float: types.float64,
    int: types.int64,
    Word: types.uint64,
    bool: types.boolean,
}


class Pointer(types.Type):
    """To a record, or as in C to the first of several."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        super().__init__(f"hybridagg_{cls.__name__}")


register_model(Pointer)(models.OpaqueModel)


def field_type(cls: type, name: str) -> Any:
    hint = structs.field_types(cls)[name]
    if hint is Routine:
        return types.voidptr
    item = structs.target(hint)
    if item not in SCALARS:
        return Pointer(item)
    return SCALARS[item] if item is hint else types.CPointer(SCALARS[item])


def field_address(context: Any, builder: Any, cls: type, record: Any, name: str) -> Any:
    # The loops here run a few times each. Unrolling them would only slow compiling and running.
    builder.function.attributes.add("optsize")
    offset = structs.dtype(cls).fields[name][1]  # type: ignore[index]
    stored = context.get_data_type(field_type(cls, name))
    return builder.bitcast(
        builder.gep(record, [cgutils.intp_t(offset)], inbounds=True), stored.as_pointer()
    )


def item_address(builder: Any, cls: type, first: Any, index: Any) -> Any:
    offset = builder.mul(index, cgutils.intp_t(structs.dtype(cls).itemsize))
    return builder.gep(first, [offset], inbounds=True)


@lower_getattr_generic(Pointer)
def load(context: Any, builder: Any, pointer: Pointer, record: Any, name: str) -> Any:
    address = field_address(context, builder, pointer.cls, record, name)
    return context.unpack_value(builder, field_type(pointer.cls, name), address)


@lower_setattr_generic(Pointer)
def _store(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    pointer, given = signature.args
    wanted = field_type(pointer.cls, name)
    address = field_address(context, builder, pointer.cls, args[0], name)
    context.pack_value(builder, wanted, context.cast(builder, args[1], given, wanted), address)


@type_callable(operator.getitem)
def _type_item(context: Any) -> Any:
    return lambda first, index: first(first, types.intp) if isinstance(first, Pointer) else None


@lower_builtin(operator.getitem, Pointer, types.intp)
def _item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return item_address(builder, signature.return_type.cls, *args)


@type_callable(buffers.prefetch)
def _type_prefetch(context: Any) -> Any:
    return lambda items, index: types.none(items, types.intp)


@lower_builtin(buffers.prefetch, types.Any, types.intp)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    items, word = signature.args[0], ir.IntType(32)
    size = structs.dtype(items.cls).itemsize if isinstance(items, Pointer) else 8
    address = builder.gep(
        builder.bitcast(args[0], cgutils.voidptr_t), [builder.mul(args[1], cgutils.intp_t(size))]
    )
    takes = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    hint = cgutils.get_or_insert_function(builder.module, takes, "llvm.prefetch.p0")
    for offset in range(0, size + 56, 64):  # each cache line that the item may lie in
        builder.call(
            hint, [builder.gep(address, [cgutils.intp_t(offset)]), word(0), word(3), word(1)]
        )
    return context.get_dummy_value()


_callers: dict[str, type] = {}


def _caller(name: str) -> type:
    """Types and lowers a call through the routine in the field `name`."""
    if name in _callers:
        return _callers[name]

    class Call(AbstractTemplate):
        key = f"hybridagg.{name}"

        def generic(self, args: Any, keywords: Any) -> Any:
            return types.int64(args[0], args[1], types.int64).replace(recvr=self.this)

    @lower_builtin(Call.key, Pointer, Pointer, Pointer, types.Integer)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention, takes = context.call_conv, signature.args[1:]
        address = load(context, builder, signature.args[0], args[0], name)
        routine = builder.bitcast(
            address, convention.get_function_type(types.int64, takes).as_pointer()
        )
        result, exception = (
            cgutils.alloca_once(builder, each.pointee) for each in routine.type.pointee.args[:2]
        )
        status = builder.call(routine, [result, exception, *args[1:]])
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", status, ir.IntType(32)(0))):
            convention.return_user_exc(builder, Fault)
        return builder.load(result)

    return _callers.setdefault(name, Call)


@infer_getattr
class _Fields(AttributeTemplate):
    key = Pointer

    def generic_resolve(self, pointer: Pointer, name: str) -> Any:
        if structs.field_types(pointer.cls)[name] is Routine:
            return types.BoundFunction(_caller(name), pointer)
        return field_type(pointer.cls, name)
