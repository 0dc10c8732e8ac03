"""Find the entry points of preprocessed HLSL, and the stage of each, from attributes and semantics."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shaderblame.model.shaders import Stage

STRING = r'"(?:\\.|[^"\\\n])*+"'
BRACE = re.compile(rf"{STRING}|(?m:^[ \t]*#.*)|[{{}};]")
ATTRIBUTE = re.compile(rf'\[(?:{STRING}|[^\]"])*+\]+')
FUNCTION = re.compile(r"([^()=]*?)\b(\w+)\s*\((.*)\)\s*(?::\s*(\w+)\s*)?", re.DOTALL)
STRUCT = re.compile(r"(?:typedef\s+)?(?:struct|class)\s+(\w+)\s*(?::([^()]*))?")
SEMANTIC = re.compile(r"(?<!:):\s*(?!register\b|packoffset\b)([A-Za-z_]\w*)")
NAMED_STAGES = {stage.name.lower(): stage for stage in Stage}
BY_ATTRIBUTE = {
    "outputcontrolpoints": Stage.HULL,
    "patchconstantfunc": Stage.HULL,
    "maxvertexcount": Stage.GEOMETRY,
    "domain": Stage.DOMAIN,
    "outputtopology": Stage.MESH,
    "numthreads": Stage.COMPUTE,
    "earlydepthstencil": Stage.PIXEL,
}
"""The first that a function has decides."""
PIXEL_OUTPUT = re.compile(r"SV_(?:TARGET\d?|DEPTH\w*|COVERAGE|STENCILREF)")
PIXEL_INPUT = re.compile(r"SV_(?:POSITION|ISFRONTFACE|SAMPLEINDEX|COVERAGE)")
IN_NAME = {
    Stage.VERTEX: re.compile(r"VS(?![A-Z]{2})|(?<![a-z])(?:vs|vsh|vert|vertex)(?![a-z])|Vertex"),
    Stage.PIXEL: re.compile(r"PS(?![A-Z]{2})|(?<![a-z])(?:ps|psh|fs|frag|fragment|pixel)(?![a-z])|Pixel"),
}


class Function(NamedTuple):
    name: str
    line: int
    attributes: str
    result: str
    """All that stands before its name, but for the attributes."""
    parameters: tuple[str, ...]
    semantic: str
    body: str


class EntryPoint(NamedTuple):
    name: str
    stage: Stage
    line: int


def definitions(code: str) -> Iterator[tuple[int, str, str]]:
    """What has braces at file scope: the offset of its body, the text before that, and the body."""
    depth = head = body = 0
    for found in BRACE.finditer(code):
        if found[0] == "{":
            body, depth = body if depth else found.start(), depth + 1
        elif found[0] == "}" and depth:
            depth -= 1
            if not depth:
                yield body, re.sub(r"(?m)^[ \t]*#.*", "", code[head:body]), code[body + 1 : found.start()]
                head = found.end()
        elif found[0] == ";" and not depth:
            head = found.end()


def outline(code: str) -> tuple[list[Function], dict[str, list[str]]]:
    """The functions, and the semantics of each struct's members."""
    functions: list[Function] = []
    structs: dict[str, list[str]] = {}
    line, counted = 1, 0
    for offset, head, body in definitions(code):
        plain = ATTRIBUTE.sub(" ", head).strip()
        if struct := STRUCT.fullmatch(plain):
            structs[struct[1]] = semantics_of(f"{struct[2] or ''} {body}", structs)
        elif (found := FUNCTION.fullmatch(plain)) and "template" not in found[1]:
            line, counted = line + code.count("\n", counted, offset), offset
            listed = re.sub(r"<[^<>]*>|\([^()]*\)", "", found[3]).split(",")
            parameters = tuple(text for text in map(str.strip, listed) if text not in ("", "void"))
            attributes = " ".join(ATTRIBUTE.findall(head))
            functions.append(Function(found[2], line, attributes, found[1], parameters, found[4] or "", body))
    return functions, structs


def semantics_of(declarations: str, structs: Mapping[str, list[str]]) -> list[str]:
    """In upper case, with those of the structs that the text names."""
    own = [name.upper() for name in SEMANTIC.findall(ATTRIBUTE.sub(" ", declarations))]
    return own + [name for word in re.findall(r"\w+", declarations) for name in structs.get(word, ())]


def stage_by_attributes(function: Function) -> Stage | None:
    if named := re.search(r'(?i)\bshader\s*\(\s*"(\w+)"', function.attributes):
        return NAMED_STAGES.get(named[1], Stage.LIBRARY)  # ray and node shaders exist only in libraries
    given = set(re.findall(r"\[\s*(\w+)", function.attributes.lower()))
    stage = next((stage for attribute, stage in BY_ATTRIBUTE.items() if attribute in given), None)
    if stage is Stage.COMPUTE and re.search(r"\bDispatchMesh\s*\(", function.body):
        return Stage.AMPLIFICATION
    return stage or (Stage.LIBRARY if "export" in function.result.split() else None)


def stage_by_semantics(function: Function, structs: Mapping[str, list[str]], file: str) -> Stage | None:
    """Every parameter and result of a vertex or pixel shader has a semantic."""
    inputs: list[str] = []
    outputs = [function.semantic.upper()] if function.semantic else semantics_of(function.result, structs)
    if not outputs and "void" not in function.result.split():
        return None
    for parameter in function.parameters:
        words, semantics = parameter.split(), semantics_of(parameter, structs)
        if not semantics and "uniform" not in words:
            return None
        (outputs if "out" in words or "inout" in words else inputs).extend(semantics)
    if any("TESSFACTOR" in name for name in outputs):  # a hull shader's patch constant function
        return None
    if any(map(PIXEL_OUTPUT.fullmatch, outputs)):
        return Stage.PIXEL
    if any(name.startswith("SV_POSITION") for name in outputs):
        return Stage.VERTEX
    if not (inputs or outputs or function.name == "main"):
        return None
    named = (stage for text in (function.name, file) for stage, hint in IN_NAME.items() if hint.search(text))
    if not outputs:
        return Stage.PIXEL if any(map(PIXEL_INPUT.fullmatch, inputs)) else next(named, None)
    return next(named, Stage.VERTEX)


def entry_points(code: str, file: str) -> tuple[list[EntryPoint], dict[str, int]]:
    """With the line of every function. The file's name is a hint where the semantics leave the stage open."""
    functions, structs = outline(code)
    called = set(re.findall(r"(\w+)\s*\(", " ".join(function.body for function in functions)))
    found = []
    for function in functions:
        stage = stage_by_attributes(function)
        if not stage and (function.name not in called or function.name == "main"):
            stage = stage_by_semantics(function, structs, file)
        if stage:
            found.append(EntryPoint(function.name, stage, function.line))
    return found, {function.name: function.line for function in functions}
