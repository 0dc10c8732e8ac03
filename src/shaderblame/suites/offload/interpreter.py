"""What a test file's RUN lines would do, as a shader and a test."""

import re
from dataclasses import replace

from shaderblame.model import Shader, Target, Test
from shaderblame.offload.errors import Malformed, Refused, unsupported
from shaderblame.offload.lowering import lower
from shaderblame.offload.patterns import Patterns
from shaderblame.offload.pipeline import Pipeline
from shaderblame.offload.reader import read_pipeline
from shaderblame.offload.transcript import ERROR, Expectation, TranscriptCheck, malformed_report
from shaderblame.suites.offload.commands import Command, Pipe, read_pipes
from shaderblame.suites.offload.compiling import named_file, read_compile
from shaderblame.suites.offload.script import Part, Script, read_parts

OFFLOADER_OPTION = re.compile(r"--?(?:quiet|warp|debug-layer|validation-layer|api=\w+|adapter-regex=.*)")
PREFIXES = re.compile(r" --?check-prefix(?:es)?[= ]([\w,-]+)")
FILECHECK_OPTION = re.compile(
    r"--?(?:match-full-lines|strict-whitespace|dump-input[\w=-]*|allow-unused-prefixes)"
)
# These look at the binary's container, which says nothing of what the shader computes.
NOT_JUDGED = ("obj2yaml",)
KNOWN = ("split-file", "%dxc_target", "%offloader", *NOT_JUDGED)


def interpret(script: Script, shader_name: str) -> tuple[Shader, Test]:
    pipes = [pipe for run in script.run_lines() for pipe in read_pipes(run)]
    files = split_files(script, pipes)
    offloader, *filters = only(pipes, "%offloader")
    inputs = [word for word in offloader.arguments if not word.startswith("-")]
    if not inputs:
        raise Malformed(offloader.line, "%offloader needs a pipeline and a shader")
    part = named_file(inputs[0], files, offloader.line)
    # The pipeline is read first, because it tells best why a graphics test cannot run.
    pipeline = try_to_read(part, offloader.negated)
    require_known(pipes)
    expectation = read_expectation(script, offloader, filters)
    compile_command = only(pipes, "%dxc_target")[0]
    shader, output = read_compile(compile_command, files, shader_name)
    if inputs[1:] != [output]:
        raise Malformed(offloader.line, f"%offloader must run {output}, which the compile writes")
    if isinstance(pipeline, Malformed):
        return shader, refusal(malformed_report(pipeline), expectation, pipeline.message)
    try:
        test = lower(pipeline, shader, Target.SPIRV if "Vulkan" in script.features else Target.DXIL)
    except Refused as error:
        if not expectation.fails:
            raise Malformed(part.first_line, str(error)) from None
        return shader, refusal(f"{ERROR}{error}\n", expectation, str(error))
    if expectation.fails and not pipeline.results:
        raise unsupported("the test expects an error of LLVM's offloader that shaderblame does not make")
    if expectation.fails or expectation.patterns:
        return shader, replace(test, checks=(TranscriptCheck(pipeline, expectation),))
    return shader, test


def split_files(script: Script, pipes: list[Pipe]) -> dict[str, Part]:
    """By the names that RUN lines give them."""
    files = {"%s": Part(1, script.text)}
    for command, *_ in pipes:
        if command.program == "split-file":
            inputs = [word for word in command.arguments if not word.startswith("-")]
            if len(inputs) != 2 or inputs[0] != "%s" or not inputs[1].startswith("%t"):
                raise Malformed(command.line, "write split-file %s %t")
            files |= {
                f"{inputs[1].rstrip('/')}/{name}": part for name, part in read_parts(script.text).items()
            }
    return files


def only(pipes: list[Pipe], program: str) -> Pipe:
    found = [pipe for pipe in pipes if pipe[0].program == program]
    if len(found) != 1:
        require_known(pipes)
        raise unsupported(f"the RUN lines call {program} {len(found)} times, not once")
    return found[0]


def require_known(pipes: list[Pipe]) -> None:
    for first, *filters in pipes:
        if first.program not in KNOWN:
            raise unsupported(f"line {first.line} runs {first.program}, which shaderblame does not interpret")
        if first.program in ("split-file", "%dxc_target") and (first.negated or filters):
            raise unsupported(f"line {first.line} checks what {first.program} says, not what a shader does")


def try_to_read(part: Part, should_fail: bool) -> Pipeline | Malformed:
    try:
        return read_pipeline(part.text, part.first_line)
    except Malformed as error:
        if not should_fail:
            raise
        return Malformed(error.line - part.first_line + 1, error.message)


def refusal(stderr: str, expectation: Expectation, reason: str) -> Test:
    """The offloader stops before any dispatch, as the test wants: only the compile is left to pass."""
    if expectation.complaint("", stderr):
        raise unsupported(f"the test expects other words for the offloader's error than ours: {reason}")
    return Test({}, (), ())


def read_expectation(script: Script, offloader: Command, filters: list[Command]) -> Expectation:
    options = [word for word in offloader.arguments if word.startswith("-")]
    for option in options:
        if not OFFLOADER_OPTION.fullmatch(option):
            raise unsupported(f"line {offloader.line} passes {option} to the offloader")
    if filters and (len(filters) > 1 or filters[0].program != "FileCheck" or filters[0].negated):
        raise unsupported(f"line {offloader.line} pipes the offloader into something other than FileCheck")
    patterns = read_filecheck(script, filters[0]) if filters else None
    quiet = any(option.endswith("-quiet") for option in options)
    return Expectation(offloader.negated, patterns, not quiet, offloader.joins_stderr)


def read_filecheck(script: Script, command: Command) -> Patterns:
    words = "".join(f" {word}" for word in command.arguments)
    prefixes = tuple(prefix for given in PREFIXES.findall(words) for prefix in given.split(",") if prefix)
    if [word for word in PREFIXES.sub("", words).split() if not FILECHECK_OPTION.fullmatch(word)] != ["%s"]:
        raise unsupported(f"line {command.line} calls FileCheck with arguments that are not interpreted")
    patterns = Patterns(
        script.text, prefixes or ("CHECK",), "-match-full-lines" in words, "-strict-whitespace" in words
    )
    if not patterns.directives():
        raise Malformed(command.line, f"FileCheck has no {patterns.prefixes[0]} line")
    return patterns
