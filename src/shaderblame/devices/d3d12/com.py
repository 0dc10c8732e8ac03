"""Call Direct3D's functions and COM methods through ctypes, on Windows and on vkd3d.

No function that we call takes a float or a structure by value, so every argument is one 64-bit word.
"""

import ctypes
import functools
import sys
import uuid
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

Word = ctypes.c_uint64
Object = TypeVar("Object", bound="Interface")
FAILED = 0x8000_0000

if sys.platform == "win32":

    def invoke(address: int, words: Sequence[int]) -> int:
        return ctypes.WINFUNCTYPE(Word, *[Word] * len(words))(address)(*words)

else:
    FFI_GNUW64 = 4
    CIF_BYTES = 64

    @functools.cache
    def call_interface(count: int) -> tuple[ctypes.CDLL, Any, Any]:
        """vkd3d keeps Microsoft's calling convention on x86-64. libffi offers that, and ctypes does not."""
        ffi = ctypes.CDLL("libffi.so.8")
        word = ctypes.addressof(ctypes.c_char.in_dll(ffi, "ffi_type_uint64"))
        interface, types = ctypes.create_string_buffer(CIF_BYTES), (Word * count)(*[word] * count)
        ffi.ffi_prep_cif(interface, FFI_GNUW64, count, ctypes.c_void_p(word), types)
        return ffi, interface, types  # the interface points to the types, so they must stay alive

    def invoke(address: int, words: Sequence[int]) -> int:
        ffi, interface, _ = call_interface(len(words))
        values, result = (Word * len(words))(*words), Word()
        first = ctypes.addressof(values)
        pointers = (Word * len(words))(*range(first, first + ctypes.sizeof(values), ctypes.sizeof(Word)))
        ffi.ffi_call(interface, ctypes.c_void_p(address), ctypes.byref(result), pointers)
        return result.value


class CallFailed(Exception):
    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"{function} returned {status:#010x}")
        self.function, self.status = function, status


def as_word(argument: Any) -> int:
    """None is a null pointer, and any ctypes object is passed by its address."""
    if argument is None or isinstance(argument, int):
        return argument or 0
    return argument.pointer if isinstance(argument, Interface) else ctypes.addressof(argument)


def checked(function: str, result: int) -> None:
    if result & FAILED:
        raise CallFailed(function, result & 0xFFFF_FFFF)


def call_export(library: ctypes.CDLL, name: str, *arguments: Any) -> None:
    address = ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0
    checked(name, invoke(address, list(map(as_word, arguments))))


class Interface:
    """A COM object. A subclass gives the interface's id, and the slots of the methods that we call."""

    IID: ClassVar[str] = ""
    SLOTS: ClassVar[dict[str, int]] = {}
    RELEASE = 2

    def __init__(self, pointer: int) -> None:
        self.pointer = pointer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.call_slot(self.RELEASE)

    @classmethod
    def iid(cls) -> Any:
        return (Word * 2).from_buffer_copy(uuid.UUID(cls.IID).bytes_le)

    def call_slot(self, slot: int, *arguments: Any) -> int:
        table = Word.from_address(self.pointer).value
        address = Word.from_address(table + slot * ctypes.sizeof(Word)).value
        return invoke(address, [self.pointer, *map(as_word, arguments)])

    def call(self, method: str, *arguments: Any) -> int:
        """The whole return register. Of a 32-bit result, the upper half is not defined."""
        return self.call_slot(self.SLOTS[method], *arguments)

    def do(self, method: str, *arguments: Any) -> None:
        """Call a method that returns an HRESULT. Raises `CallFailed`."""
        checked(method, self.call(method, *arguments))

    def create(self, method: str, kind: type[Object], *arguments: Any) -> Object:
        """Call a method whose last two parameters are an interface's id and the new object."""
        self.do(method, *arguments, kind.iid(), made := Word())
        return kind(made.value)
