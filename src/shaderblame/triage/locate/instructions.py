"""The instructions of a module as text, so that modules can be compared even where they are malformed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from shaderblame.ir.text.parser import LOCAL, parse

FUNCTION = re.compile(r"(?ms)^define [^\n]*\{\n(.*?)^\}")
LABEL = re.compile(r'(?m)^(?:; <label>:(\d+)|("[^"]*"|[-\w.$]+):).*')
NAMED_TYPE = re.compile(rf"(?m)^({LOCAL.pattern}) = type (.*)")
ATTACHMENTS = re.compile(r",? ![\w.]+ !\d+| #\d+| +;.*")
CONVERGENCE = re.compile(r' \[ "convergencectrl".*?\]')
LOOP_TOKEN = re.compile(r"(%\S+) = .*@llvm\.experimental\.convergence\.loop\(")
HINTS = re.compile(
    r"\b(?:tail|nsw|nuw|nneg|exact|disjoint|samesign|inbounds|noundef|noalias|nonnull|spir_func|reassoc|nnan"
    r"|ninf|nsz|arcp|afn|contract|fast|dead_on_return)\b|\b(?:range|nofpclass|dereferenceable|captures)\([^)]*\)"
    r"|,? align \d+"
)
"""Flags and attributes that passes add and drop freely."""
CALLEE = re.compile(r'call .*?@([\w.]+|"[^"]*")\(')
OVERLOAD = re.compile(r"\.(?:[pifva]\d|t(?:dx|spirv)\b|s_|sl_).*")
CONVERGENT = re.compile(
    r"@(?:llvm\.(?:dx|spv)|dx\.op)\.(?:\w*\.)*?(?:wave|quad|dd[xy]|\w*barrier|calculate\.?lod"
    r"|sample(?:\.?(?:bias|cmp|clamp))*[.(])|@dx\.op\.unary\.f\d+\(i32 8[3-6],",
    re.IGNORECASE,
)
"""Operations whose result depends on which other threads execute them. DXIL's 83 to 86 are derivatives."""
ODD_TYPE = re.compile(r"<(?:1[7-9]|[2-9]\d|\d{3,}) x \w+>|\bi(?!(?:1|16|32|64)\b)\d+\b")
"""An integer of a width that HLSL lacks, or a vector that is longer than its largest matrix."""
OWN_INTRINSIC = re.compile(r"llvm\.(?:dx|spv)\.")
INDEXED = {"bytes": r"(?:\[\d+ x )?i8\b", "array": r"\[", "struct": r"struct|%|<?\{", "vector": "<"}
"""What a `getelementptr` steps over, by how its type starts."""
NO_WORK = re.compile(
    r"\balloca |^br |^ret void|@llvm\.(?:lifetime|dbg|experimental\.convergence)|handlefrom|Handle\w*\("
)
ADDRESS = re.compile(r"= getelementptr |\.getpointer\.|@_ZNK?4hlsl\w+ixE")
MOVE = re.compile(r"^store |^ret |= (?:load|phi|(?:insert|extract)\w+|shufflevector|bitcast) |@llvm\.mem")
STORE = re.compile(r"^store |@llvm\.\w+\.resource\.store|@dx\.op\.\w*[sS]tore")


class Placement(NamedTuple):
    """Where an instruction's block lies in the control flow of its function."""

    in_loop: bool = False
    """Whether it runs once for each turn of a loop. That holds on a way out too, given the loop's token."""
    in_branch: bool = False
    """Whether the function can return without running it."""


class Instruction(NamedTuple):
    text: str
    lines: tuple[int, ...] = ()
    """Its line in the shader, then those of the calls that were inlined around it."""
    placement: Placement | None = None
    """Only for convergent operations."""

    @property
    def result(self) -> str:
        return self.text.partition(" = ")[0] if self.text.startswith("%") else ""

    @property
    def operation(self) -> str:
        """The text without the result's name."""
        return self.text.removeprefix(f"{self.result} = ")

    def uses(self, value: str) -> bool:
        return value in LOCAL.findall(self.operation)

    @property
    def work(self) -> int:
        """3 if it computes a value, 2 if it moves one, 1 if it makes an address, and 0 otherwise."""
        return next((rank for rank, kind in enumerate((NO_WORK, ADDRESS, MOVE)) if kind.search(self.text)), 3)

    @property
    def computes(self) -> bool:
        return self.work == 3

    @property
    def is_store(self) -> bool:
        return bool(STORE.search(self.text))

    @property
    def callee(self) -> str:
        """The name of an intrinsic, without the suffixes of its overload."""
        found = CALLEE.search(self.text)
        return OVERLOAD.sub("", found[1]) if found else ""

    @property
    def shape(self) -> str:
        """The text without hints and the names of values, which differ between two dumps of one module."""
        text = CONVERGENCE.sub("", HINTS.sub("", self.operation))
        text = re.sub(r"%struct\.(\w+)[.\d]*", r"struct.\1", text)
        return " ".join(LOCAL.sub("%", text).split())

    @property
    def opcode(self) -> str:
        return self.shape.partition(" ")[0]

    @property
    def odd_type(self) -> str:
        """The one that it computes with or moves, if any."""
        has_own_types = self.callee.startswith(("llvm.mem", "dx.op.")) or OWN_INTRINSIC.match(self.callee)
        # Constant expressions and the types of handles name bytes without computing with them.
        found = ODD_TYPE.search(re.sub(r"(?:target|getelementptr) ?\([^)]*\)", "", self.shape))
        return found[0] if found and not (has_own_types or self.opcode in ("getelementptr", "alloca")) else ""

    @property
    def outline(self) -> str:
        """The shape without constants and the names of globals, which legalising passes rewrite."""
        return re.sub(r'@(?:[\w.$]++|"[^"]*")(?!\()|\bi\d+ (?:-?\d+|true|false)\b', "%", self.shape)

    @property
    def kind(self) -> str:
        """What it does, in words that hold no name, constant or kind of resource, and only unusual types."""
        opcode = self.opcode
        if opcode == "call":
            name = self.callee.removeprefix("llvm.")
            name = re.sub(r"(\.resource\.(?:load|store))\..*", r"\1", name)
            opcode = f"call {name}" if self.callee.startswith(("llvm.", "dx.op.")) else "call"
        if opcode == "getelementptr":
            steps = (
                word for word, start in INDEXED.items() if re.match(rf"getelementptr {start}", self.shape)
            )
            return f"getelementptr {next(steps, 'scalar')}"
        if self.placement or self.work < 2:
            return opcode
        types = re.sub(r"target\([^)]*\)", "", self.text)
        words = [opcode, "vector" if re.search(r"<\d+ x ", types) else "scalar"]
        if self.computes and not self.callee:
            words += sorted(set(re.findall(r"\bi\d+\b", types)) - {"i1", "i32"})
        return " ".join(words)


def without_attachments(text: str) -> str:
    """Every call may have a convergence token, but it matters only to a convergent operation or a loop."""
    text = ATTACHMENTS.sub("", text)
    return text if CONVERGENT.search(text) or LOOP_TOKEN.search(text) else CONVERGENCE.sub("", text)


def blocks_of(body: str) -> dict[str, list[str]]:
    """The lines of each block, by label. The entry block comes first."""
    entry, *parts = LABEL.split(body)
    texts = {"": entry} if entry.strip() else {}
    texts |= {f"%{number or name}": text for number, name, text in zip(*[iter(parts)] * 3, strict=True)}
    return {
        label: [line.strip() for line in text.split("\n") if line.strip()] for label, text in texts.items()
    }


def placement_of(block: str, successors: Mapping[str, Sequence[str]]) -> Placement:
    def reachable(starts: Iterable[str]) -> list[str]:
        """Paths end at `block`."""
        reached = list(dict.fromkeys(starts))
        for each in reached:
            if each != block:
                reached += (target for target in successors.get(each, ()) if target not in reached)
        return reached

    around = reachable([next(iter(successors))])
    returns_without = any(each != block and not successors.get(each) for each in around)
    return Placement(in_loop=block in reachable(successors[block]), in_branch=returns_without)


def function_instructions(body: str) -> Iterator[tuple[str, Placement | None]]:
    blocks = blocks_of(body)
    successors = {
        label: re.findall(rf"label ({LOCAL.pattern})", "\n".join(lines)) for label, lines in blocks.items()
    }
    loop_tokens = [f"(token {name})" for name in LOOP_TOKEN.findall(body)]
    for label, lines in blocks.items():
        for line in lines:
            if not re.match(r"%|[a-z]+\b", line):
                continue
            placement = placement_of(label, successors) if CONVERGENT.search(line) else None
            if placement and any(token in line for token in loop_tokens):
                placement = placement._replace(in_loop=True)
            yield line, placement


def with_inherited_lines(instructions: list[Instruction]) -> list[Instruction]:
    """An instruction that a pass made without a line takes that of an operand, or else of its first user."""
    lines: dict[str, tuple[int, ...]] = {}
    forwards, backwards = [], []
    for each in instructions:
        operands = (lines[name] for name in LOCAL.findall(each.operation) if name in lines)
        forwards.append(each := each._replace(lines=each.lines or next(operands, ())))
        if each.lines and each.work:
            lines[each.result] = each.lines
    lines.clear()
    for each in reversed(forwards):
        backwards.append(each := each._replace(lines=each.lines or lines.get(each.result, ())))
        if each.lines:
            lines |= dict.fromkeys(LOCAL.findall(each.operation), each.lines)
    return backwards[::-1]


def instructions_of(module: str) -> list[Instruction]:
    only_metadata = "\n".join(["define void @f() {", "ret void", "}", *re.findall(r"(?m)^!.*", module)])
    lines_of, found = parse(only_metadata).lines, list[Instruction]()
    for body in FUNCTION.findall(module):
        own = [
            Instruction(without_attachments(t), lines_of(t), place)
            for t, place in function_instructions(body)
        ]
        found += with_inherited_lines(own) if any(each.lines for each in own) else own
    return found


def with_types_spelt_out(text: str, module: str) -> str:
    """The text, followed by the definitions of the structs that it names, and of those that they name."""
    definitions = dict(NAMED_TYPE.findall(module))
    texts = [text]
    for each in texts:
        texts += (definitions.pop(name) for name in LOCAL.findall(each) if name in definitions)
    return " ".join(texts)
