"""Why Clang refuses a shader that DXC builds: an intended difference, a missing feature, or a bug."""

import re
from typing import NamedTuple

from shaderblame.model import Shader, SourceLine
from shaderblame.model.porting import RefusalKind

INTENDED, MISSING, BUG = RefusalKind.INTENDED, RefusalKind.MISSING, RefusalKind.BUG
WAIT = "Clang does not have it yet. Keep these shaders on DXC, or write them without it."
REPORT = "DXC accepts this, and no intended difference explains the error. Report it to llvm-project."
UNSIGNED = "Declare the parameter as uint, uint2 or uint3."
MATRIX_CONDITION = "HLSL 2018: a matrix is the condition of ?:"
PLACE = re.compile(r"shader\.hlsl:(\d+):\d+: (?:fatal )?error: (.*)")
ERROR_START = re.compile(r"(?m)^(?=.*\berror: )")

TYPES = (
    r"(?:RW|RasterizerOrdered|Feedback)?Texture\w+|Sampler\w*State|TextureBuffer|ConstantBuffer"
    r"|(?:RW|RasterizerOrdered|Append|Consume)?(?:Structured|ByteAddress)?Buffer"
    r"|Ray(?:Query|Desc|tracingAccelerationStructure)|min1[026](?:float|u?int)\w*|u?int8_t4_packed"
    r"|dword\w*|(?:Input|Output)Patch|(?:Point|Line|Triangle)Stream"
    r"|BuiltInTriangleIntersectionAttributes|SubpassInput\w*|\w+NodeInputRecords?|\w*NodeOutput\w*"
    r"|(?:Global|Local)RootSignature|Raytracing\w+Config1?|\w+HitGroup|SubobjectToExportsAssociation"
)
KEYWORDS = (
    r"precise|globallycoherent|reordercoherent|[us]norm|row_major|column_major|tbuffer|discard|sampler"
    r"|nointerpolation|noperspective|linear|centroid|sample|point|line(?:adj)?|triangle(?:adj)?"
    r"|vertices|indices|primitives|payload"
)
INTRINSICS = (
    r"Wave[A-Z]\w+|Quad[A-Z]\w+|Interlocked[A-Z]\w+|\w+MemoryBarrier\w*|(?:Resource|Sampler)DescriptorHeap"
    r"|NonUniformResourceIndex|IsHelperLane|CheckAccessFullyMapped|D3DCOLORtoUBYTE4|AddUint64|Barrier"
    r"|dd[xy](?:_coarse|_fine)?|fwidth|f(?:16tof32|32tof16)|dot(?:2add|4add_\w+)|(?:un)?pack_\w+|msad4"
    r"|as(?:double|u?int(?:16)?|float(?:16)?)|is(?:nan|inf|finite)|firstbit(?:high|low)|mul|transpose"
    r"|determinant|sincos|modf|frexp|ldexp|fma|fmod|refract|reflect|faceforward|lit|dst|clip|smoothstep"
    r"|select|and|or|printf|abort|RAY_FLAG_\w+|vk|SetMeshOutputCounts|DispatchMesh|Evaluate\w+"
    r"|(?:Trace|World|Object|Dispatch)Ray\w*|RayT\w+|RayFlags|(?:Instance|Primitive|Geometry)(?:ID|Index)"
    r"|ObjectToWorld\w*|WorldToObject\w*|HitKind|(?:Report|Ignore)Hit|AcceptHitAndEndSearch|CallShader"
    r"|(?:HIT_KIND|COMMITTED|CANDIDATE)_\w+"
)


class Rule(NamedTuple):
    pattern: str
    kind: RefusalKind
    cause: str
    """It may use the pattern's groups."""
    advice: str = WAIT


EFFECTS = Rule(
    r"(?:unknown type name|use of undeclared identifier) "
    r"'(?:[tT]echnique(?:1[01])?|fxgroup|sampler_state|(?:Blend|DepthStencil|Rasterizer)State)'",
    INTENDED,
    "the syntax of the Effects framework",
    "DXC ignores it, and HLSL 202x removes it. Keep it from Clang.",
)
"""Proposal 0004 of Ecma TC57 (github.com/hlsl-tc57/tc57), "Removal of Effects Syntax"."""
LOOP_SCOPE = Rule(
    "",
    INTENDED,
    "HLSL 2018: a loop's variable is used after the loop",
    "Clang has only the language of HLSL 2021 and later. Declare the variable before the loop.",
)
"""Clang's docs/HLSL/ExpectedDifferences.rst, "Language Version". No message shows it: see `porting`."""

RESERVED_WORD = Rule(
    "",
    BUG,
    "a word that only Clang reserves, such as sample, as a name",
    "DXC takes these words as names too, and Clang does not. Choose another name.",
)
INTRINSIC_NAME = Rule(
    "",
    BUG,
    "a function or variable with the name of an intrinsic",
    "DXC chooses one of them, and Clang does not. Rename or delete your own.",
)
MISTYPED = Rule(
    "",
    BUG,
    "an operand has another type than in DXC",
    "A cast to the type that DXC gives it cures the error. Where there is no error, the values may differ.",
)

# The first that fits decides. A cause is intended only where the document that it cites says so.
RULES = (
    # Clang's docs/HLSL/ExpectedDifferences.rst, "Overload Resolution", which covers the intrinsics too.
    Rule(
        r"call to (?:member function )?'[\w:]+' is ambiguous",
        INTENDED,
        "ambiguous overload",
        "Clang resolves overloads as C++ does. Give the arguments one type: pow(x, 2.0), not pow(x, 2).",
    ),
    # Proposal 0047 of microsoft/hlsl-specs. It is about casts only, so other arguments stay possible bugs.
    Rule(
        r"cannot bind non-lvalue argument '?\([\w:<>, \[\]]+\) ?[\w(]",
        INTENDED,
        "a cast as an out argument",
        "A cast is not a variable in Clang. Pass a variable of the parameter's type.",
    ),
    # Proposal 0015 of TC57, "Impact on Existing Code". It says that built-in resources are not affected.
    Rule(
        r"'this' argument to member function '\w+' "
        r"has type 'const (?!(?:hlsl_constant )?hlsl::).*not marked const",
        INTENDED,
        "a method that is not const, called on a constant",
        "Clang has const methods as C++ does. Call it on a copy.",
    ),
    EFFECTS,
    # As for LOOP_SCOPE. Clang gives no error here, so `porting` makes one.
    Rule(
        re.escape(MATRIX_CONDITION),
        INTENDED,
        MATRIX_CONDITION,
        "Clang has only the language of HLSL 2021 and later, where ?: takes one condition. Use select.",
    ),
    # Proposal 0004 of TC57 removes all three.
    Rule(
        r"(?:unknown type name|use of undeclared identifier) '(uniform|shared|interface)'",
        INTENDED,
        r"the keyword \1",
        "HLSL 202x removes it. Delete uniform and shared, and write a template in place of an interface.",
    ),
    Rule(
        rf"(?:unknown type name|no template named|undeclared identifier) '({TYPES})'", MISSING, r"the type \1"
    ),
    Rule(
        r"use of (?:alias|class) template '(\w+)' requires template arguments",
        MISSING,
        r"\1 with no template arguments",
        "Write the arguments out, as in Texture2D<float4> or matrix<float, 4, 4>.",
    ),
    Rule(rf"(?:unknown type name|undeclared identifier) '({KEYWORDS})'", MISSING, r"the keyword \1"),
    Rule(rf"use of undeclared identifier '({INTRINSICS})'", MISSING, r"the intrinsic \1"),
    Rule(
        rf"no matching function for call to '({INTRINSICS}|[a-z]\w+)'[\s\S]*hlsl_\w+\.(?:h|inc):",
        MISSING,
        r"an overload of \1",
    ),
    Rule(r"call to deleted function '(\w+)'[\s\S]*hlsl\.h:", MISSING, r"an overload of \1 for matrices"),
    Rule(rf"no member named '(\w+)' in '(?:const )?(?:hlsl::)?({TYPES})\b", MISSING, r"the method \2::\1"),
    Rule(rf"type '(?:const )?(?:hlsl::)?({TYPES})\b.* does not provide a subscript", MISSING, r"[] on \1"),
    Rule(
        r"no matching member function for call to '(Load\d?|Store\d?|Sample\w*|Gather\w*|GetDimensions)'",
        MISSING,
        r"an overload of the method \1",
    ),
    Rule(
        r"(?:invalid operands to binary|invalid argument type|incompatible operand types).*matrix<",
        MISSING,
        "an operator on matrices",
        "Clang has only some of them yet. Apply the operator to each row.",
    ),
    Rule(r"member reference base type '.*(?:matrix<|\dx\d)", MISSING, "members of matrices, such as _m00"),
    Rule(
        r"attribute '(SV_\w+)' only applies to",
        MISSING,
        "a system value of another type than uint",
        UNSIGNED,
    ),
    Rule(r"expected .*\n.*1\.#INF", MISSING, "the literal 1.#INF", "Write asfloat(0x7F800000)."),
    Rule(r"(?i)semantic 'SV_Target\d?' must be", MISSING, "a render target of integers"),
    Rule(r"semantic 'SV_\w+' must be", MISSING, "a system value of another type than uint", UNSIGNED),
    Rule(
        r"semantic annotations must be present",
        MISSING,
        "parameters with no semantic, as ray, mesh and geometry shaders have",
    ),
    Rule(r"missing numthreads attribute", MISSING, "numthreads with capital letters", "Write [numthreads]."),
    Rule(
        r"anonymous struct must be a definition", MISSING, "an attribute after struct, such as [raypayload]"
    ),
    Rule(r"unknown HLSL semantic '(\w+)'", MISSING, r"the semantic \1"),
    Rule(r"(?:unknown argument|unsupported option):? '([^']+)'", MISSING, r"the option \1"),
    Rule(r"(.*(?:not (?:yet )?(?:supported|implemented)|unsupported|unimplemented).*)", MISSING, r"\1"),
)


def classify(message: str, signature: str) -> tuple[RefusalKind, str, str]:
    """The kind, the cause and advice, by the first error and its notes. Later errors may follow from it.

    This reads only the message. `porting` also tries a minimal use before it calls a feature missing.
    """
    first = next((part for part in ERROR_START.split(message) if "error: " in part), message)
    error = first.partition("error: ")[2] or first
    for rule in RULES:
        if (found := re.search(rule.pattern, error)) and "\n" not in error[: found.start()]:
            return rule.kind, found.expand(rule.cause)[:200], rule.advice
    return BUG, signature, REPORT


def first_error(shader: Shader, messages: str) -> tuple[str, SourceLine | None]:
    """With its place in the author's files."""
    if found := PLACE.search(messages):
        return found[2], shader.line(int(found[1]))
    line = messages.partition("\n")[0]
    return line.partition("error: ")[2] or line, None
