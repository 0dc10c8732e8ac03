"""Make HLSL look like the C++ that tree-sitter can parse.

Its HLSL grammar is C++ with a few additions, and misreads much ordinary HLSL. So it is given a disguised copy
of the source, of the same length, in which each such construct is blanked or replaced by the nearest C++.
"""

import re
from collections.abc import Iterable

from shaderblame.hlsl.types import NUMERIC_NAME, RESOURCES

ATTRIBUTE_NAMES = (
    "unroll|loop|fastopt|allow_uav_condition|branch|flatten|call|forcecase|noinline"
    "|numthreads|wavesize|rootsignature|shader|earlydepthstencil|clipplanes|WaveOpsIncludeHelperLanes"
    "|domain|partitioning|outputtopology|outputcontrolpoints|patchconstantfunc|maxtessfactor"
    r"|maxvertexcount|instance|raypayload|Node[A-Z]\w+|MaxRecords\w*|AllowSparseNodes"
)
ATTRIBUTE = re.compile(
    rf"\[ \[ .*? \] \] |(?:(?<!\w )|(?<=else )|(?<=do )|(?<=struct ))"
    rf"\[ (?i:{ATTRIBUTE_NAMES}) (?:\( .*? \) )?\] "
)
SEMANTIC = re.compile(r" : (?:(?i:SV_)\w+|(?:register|packoffset|read|write) \( [^)]*\))")
USER_SEMANTIC = re.compile(
    r"(?:(?:\b(?!case|struct|class|enum)\w+|\b(?:vector|matrix) <[^<>;]*>) \w+"
    r"(?: \[[^]]*\])*|\)(?= : \w+ \{))"
    r"(?P<semantic> : (?P<name>[A-Za-z_]\w*))(?= [;,)={]| : )"
)
"""A semantic with any name. It follows a type and a name, which no operand of `?:` does."""
MODIFIERS = (
    "nointerpolation|noperspective|linear|centroid|sample|point|line|triangle|lineadj|triangleadj"
    "|vertices|indices|primitives|payload|shared"
)
"""These are keywords only before a type and a name."""
UNPARSED = re.compile(
    r"#[^\n]*|\b(?:export|(?:globally|reorder)coherent|row_major|column_major|precise|[su]norm)\b"
    rf"|\b(?:{MODIFIERS})(?= \w+ [\w<])"
)
CBUFFER = re.compile(r"\bcbuffer \w+ *")
NUMBER = re.compile(r"(?<!\w)\.?\d\S*")
TYPE_NAME = re.compile(rf"\b(?:{NUMERIC_NAME.pattern})\b")
TEMPLATE_NAME = re.compile(r"\btemplate < [^{;]*?> (?:struct (\w+)|[^{;(]*?(\w+) \()")
DECLARED_TYPE = re.compile(
    r"\b(?:enum class|struct|class|enum|typename|using) +(\w+)|\btypedef [^;]*?(\w+) [;[]"
)
LIKE_A_CAST = re.compile(r"(?<=\( )(?!(?:int|true|false|this)\b)[A-Za-z_]\w*(?= \[| \) [-+&])")
BUILT_IN_TEMPLATES = {
    *RESOURCES,
    *"""template vector matrix Load Store RayQuery InputPatch OutputPatch PointStream LineStream
    TriangleStream TextureBuffer TextureCube TextureCubeArray Texture2DMS Texture2DMSArray RWTexture2DMS
    RWTexture2DMSArray FeedbackTexture2D FeedbackTexture2DArray SubpassInput SubpassInputMS RawBufferLoad
    RawBufferStore""".split(),  # noqa: SIM905
}


def semantics(source: str) -> list[tuple[int, int]]:
    """The span of each semantic, `register` and `packoffset`, with its colon."""
    # What follows the colon is a bit-field's width if it names a constant.
    named = (found for found in USER_SEMANTIC.finditer(source) if f"int {found['name']} =" not in source)
    return sorted(
        {*(found.span() for found in SEMANTIC.finditer(source)), *(f.span("semantic") for f in named)}
    )


def disguised(source: str, blanked: Iterable[tuple[int, int]]) -> str:
    """The source as the nearest C++, with every token in its place. The given spans become spaces."""
    templates = BUILT_IN_TEMPLATES | {a or b for a, b in TEMPLATE_NAME.findall(source)}
    characters = list(source)
    for start, end in blanked:
        characters[start:end] = " " * (end - start)
    source = "".join(characters)
    source = re.sub(rf"\b(?:{MODIFIERS})\b", lambda found: "x" * len(found[0]), source)
    source = CBUFFER.sub(lambda found: "namespace".ljust(len(found[0])), source)
    source = NUMBER.sub(lambda found: "1" * len(found[0]), source)
    source = TYPE_NAME.sub(lambda found: "int".ljust(len(found[0])), source)
    # `(a) + b` is no cast unless `a` is a type. `parse` turns the number back into a name.
    types = {a or b for a, b in DECLARED_TYPE.findall(source)}
    source = LIKE_A_CAST.sub(lambda found: found[0] if found[0] in types else "1" * len(found[0]), source)
    source = re.sub(
        r"(?<!sizeof )\( (\w+) \) [-+] ",
        lambda found: f"( {found[1]} ) ~ " if found[1] in types else found[0],
        source,
    )
    source = re.sub(
        r"\( (\w+) \) \(", lambda found: f"( {found[1]}*) (" if found[1] in types else found[0], source
    )
    # HLSL has no pointers, and we know which names are templates.
    source = re.sub(
        r"(\w+) < ", lambda found: found[0] if found[1] in templates else f"{found[1]} > ", source
    )
    return (
        source.replace(" * ", " / ")
        .replace("operator [ ]", "operator  []")
        .replace("operator ( )", "operator  ()")
    )
