"""The two ways across the border between Python and machine code.

Both go through CPython's C API, so an exception of a service, or of a signal handler that
interrupts one, stays pending while the loop unwinds, and is then raised as it was.
"""

from __future__ import annotations

import ctypes

from ..core.records import Routine, World
from . import structs
from .translator.assembly import RAISED

SERVICES = [name for name, hint in structs.field_types(World).items() if hint is Routine]
Enter = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3, ctypes.c_int64)
"""`enter(routine, world, record, number)` calls a routine, and holds no GIL meanwhile."""

_C_API = {
    "PyEval_SaveThread": "ptr @{}()",
    "PyEval_RestoreThread": "void @{}(ptr)",
    "PyGILState_Ensure": "i32 @{}()",
    "PyGILState_Release": "void @{}(i32)",
    "PyObject_CallFunction": "ptr @{}(ptr, ptr, ...)",
    "PyLong_AsLongLong": "i64 @{}(ptr)",
    "Py_DecRef": "void @{}(ptr)",
}
_SHARED = f"""
@three_integers = private constant [4 x i8] c"LLL\\00"

define i64 @enter(ptr %routine, ptr %world, ptr %record, i64 %number) {{
  %thread = call ptr @PyEval_SaveThread()
  %result = call i64 %routine(ptr %world, ptr %record, i64 %number)
  call void @PyEval_RestoreThread(ptr %thread)
  ret i64 %result
}}

define internal i64 @serve(i64 %service, ptr %world, ptr %record, i64 %number) noinline {{
  %field = getelementptr i8, ptr %world, i64 {structs.offset(World, "server")}
  %server = load ptr, ptr %field
  %lock = call i32 @PyGILState_Ensure()
  %answer = call ptr (ptr, ptr, ...) @PyObject_CallFunction(
    ptr %server, ptr @three_integers, i64 %service, ptr %record, i64 %number)
  %raised = icmp eq ptr %answer, null
  br i1 %raised, label %failed, label %answered
answered:
  %result = call i64 @PyLong_AsLongLong(ptr %answer)
  call void @Py_DecRef(ptr %answer)
  call void @PyGILState_Release(i32 %lock)
  ret i64 %result
failed:
  call void @PyGILState_Release(i32 %lock)
  ret i64 {RAISED}
}}
"""
_SERVICE = """
define i64 @{name}(ptr %world, ptr %record, i64 %number) {{
  %result = call i64 @serve(i64 {service}, ptr %world, ptr %record, i64 %number)
  ret i64 %result
}}
"""


def assembly() -> str:
    """Defines `enter`, and for each of `SERVICES` a routine that calls `World.server`."""
    declarations = [f"declare {head.format(name)}" for name, head in _C_API.items()]
    services = [_SERVICE.format(name=name, service=k) for k, name in enumerate(SERVICES)]
    return "\n".join([*declarations, _SHARED, *services])


def symbols() -> dict[str, int]:
    """The addresses of what that needs."""
    return {
        name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0 for name in _C_API
    }
