"""The plain, immutable data that every other part of shaderblame exchanges."""

import hashlib
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Protocol, Self

Buffers = Mapping[str, bytes]
Features = frozenset[str]
"""What a device and a compiler offer, in offload-test-suite's words: `Vulkan`, `Clang`, `Int64`, ..."""
MALFORMED = "malformed test"
"""The signature of a test file that cannot be read. It is `unsupported`, yet it fails the job."""


class Verdict(StrEnum):
    PASS = "pass"
    WRONG = "wrong"
    UNDEFINED = "undefined"
    COMPILE_ERROR = "compile-error"
    COMPILER_CRASH = "compiler-crash"
    INVALID = "invalid"
    DEVICE_ERROR = "device-error"
    TIMEOUT = "timeout"
    FLAKY = "flaky"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"

    @property
    def failed(self) -> bool:
        return self not in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.SKIPPED)


class UsageError(Exception):
    """The command cannot do its job. The message names the cause, and is all that the user sees."""


class Fault(Exception):
    """A step ended one test early. Faults with one cause have equal signatures."""

    shader = ""
    """The shader that was being compiled or run, once the runner knows it."""

    def __init__(self, verdict: Verdict, detail: str, signature: str = "") -> None:
        super().__init__(verdict, detail, signature)
        self.verdict, self.detail, self.signature = verdict, detail, signature

    def __str__(self) -> str:
        return self.detail


class Target(StrEnum):
    SPIRV = "spirv"
    DXIL = "dxil"


class Form(StrEnum):
    """What a compiler produced: a target's binary, or the text of the IR before the back end."""

    SPIRV = "spirv"
    DXIL = "dxil"
    LLVM_IR = "llvm-ir"


@dataclass(frozen=True, slots=True)
class Shader:
    name: str
    source: str
    """Self-contained HLSL: suites inline included files, so content alone identifies a compile."""
    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()
    """Options in DXC's spelling, without the profile, the entry, the files and the target's own options."""
    profile: str = "cs_6_0"
    entry: str = "main"


@dataclass(frozen=True, slots=True)
class Binary:
    form: Form
    code: bytes


class Kind(StrEnum):
    STRUCTURED = "StructuredBuffer"
    RW_STRUCTURED = "RWStructuredBuffer"
    BYTE_ADDRESS = "ByteAddressBuffer"
    RW_BYTE_ADDRESS = "RWByteAddressBuffer"
    TYPED = "Buffer"
    RW_TYPED = "RWBuffer"
    CONSTANT = "ConstantBuffer"

    @property
    def writable(self) -> bool:
        return self.startswith("RW")

    @property
    def typed(self) -> bool:
        return self in (Kind.TYPED, Kind.RW_TYPED)

    @property
    def register_class(self) -> str:
        return "b" if self is Kind.CONSTANT else "u" if self.writable else "t"


@dataclass(frozen=True, slots=True)
class Binding:
    """One resource of a dispatch, backed by the test's named buffers: several make a resource array."""

    kind: Kind
    buffers: tuple[str, ...]
    register: int | None = None
    space: int = 0
    vulkan_binding: int | None = None
    vulkan_set: int = 0
    stride: int = 0
    """Bytes in one element of a structured buffer."""
    format: str = "uint32"
    """NumPy's name for the scalars. It decides the view of a typed buffer; for others it is a hint."""
    channels: int = 1
    counters: tuple[str, ...] = ()
    """Four-byte buffers that hold the hidden counters, one for each of `buffers`."""
    counter_binding: int | None = None
    heap_index: int | None = None
    root_slot: tuple[str, int, int] | None = None
    """(kind, place, offset in a table) of its root parameter. A root signature then decides the register."""


@dataclass(frozen=True, slots=True)
class Dispatch:
    shader: Shader
    bindings: tuple[Binding, ...]
    groups: tuple[int, int, int] = (1, 1, 1)
    push_constants: bytes = b""
    specialization: tuple[tuple[int, bytes], ...] = ()


@dataclass(frozen=True, slots=True)
class Mismatch:
    """How one output differs from what was expected."""

    buffer: str
    log: str
    """For people: the first bad elements, the count and the maxima."""
    mismatched: int = 0
    elements: int = 0
    sizes: tuple[int, ...] = ()
    error_map: str = ""
    """Where the errors lie: a digit, 0 (none) to 9 (all), for each equal slice of the elements."""


class Check(Protocol):
    def mismatches(self, buffers: Buffers) -> list[Mismatch]:
        """Judge every buffer's contents after the last dispatch."""


@dataclass(frozen=True, slots=True)
class Test:
    """Dispatches that run in order over named buffers, and the checks on what they leave."""

    buffers: Buffers
    dispatches: tuple[Dispatch, ...]
    checks: tuple[Check, ...]


@dataclass(frozen=True, slots=True)
class Plan:
    """What is known of a test before its data is made."""

    shaders: tuple[Shader, ...]
    """In order of first use."""
    expect_failure: bool = False


class Case(Protocol):
    """A named recipe for a test. It is small and picklable: workers make the data.

    Both methods raise a `Fault` (`skipped`, `unsupported`) where the test cannot run with those features.
    """

    @property
    def name(self) -> str: ...

    @property
    def digest(self) -> str:
        """Equal on every machine for the same test, and different once the test changes."""

    def plan(self, features: Features) -> Plan: ...

    def build(self, features: Features) -> Test: ...


@dataclass(frozen=True, slots=True)
class FixedCase:
    """A test that is already built."""

    name: str
    test: Test

    @property
    def digest(self) -> str:
        return hashlib.sha256(pickle.dumps(self.test)).hexdigest()

    def plan(self, features: Features) -> Plan:
        return Plan(tuple(dict.fromkeys(dispatch.shader for dispatch in self.test.dispatches)))

    def build(self, features: Features) -> Test:
        return self.test


@dataclass(frozen=True, slots=True)
class Result:
    test: str
    compiler: str
    device: str
    verdict: Verdict
    shaders: tuple[str, ...] = ()
    form: Form | None = None
    expected_failure: bool = False
    detail: str = ""
    signature: str = ""
    faulty_shader: str = ""
    """The shader that was being compiled or run when a fault ended the test."""
    mismatches: tuple[Mismatch, ...] = ()

    def ended_by(self, fault: Fault) -> Self:
        return replace(
            self,
            verdict=fault.verdict,
            detail=fault.detail,
            signature=fault.signature,
            faulty_shader=fault.shader,
            mismatches=(),
        )

    @property
    def surprising(self) -> bool:
        """Whether this should fail a job: a failure that nobody expected, or an XFAIL that passed."""
        return self.verdict is Verdict.PASS if self.expected_failure else self.verdict.failed
