"""What a test file's RUN lines would do, as shaders and a test."""

import re
from dataclasses import replace

from shaderblame.formats.offload.errors import Malformed, Refused, unsupported
from shaderblame.formats.offload.lowering import lower
from shaderblame.formats.offload.patterns import Patterns
from shaderblame.formats.offload.pipeline import Pipeline
from shaderblame.formats.offload.reader import MOST_FILLED_BYTES, read_pipeline
from shaderblame.formats.offload.transcript import ERROR, Expectation, TranscriptCheck, malformed_report
from shaderblame.model import Shader, Target, Test, UsageError
from shaderblame.suites.offload.commands import Command, Pipe, read_pipes
from shaderblame.suites.offload.compiling import named_file, read_compile
from shaderblame.suites.offload.merging import merged
from shaderblame.suites.offload.script import Part, Script, read_parts

OFFLOADER_OPTION = re.compile(r"--?(?:quiet|warp|debug-layer|validation-layer|api=\w+|adapter-regex=.*)")
MOST_COMMANDS = 64
# These look at the binary's container, which says nothing of what the shader computes.
NOT_JUDGED = ("obj2yaml",)
KNOWN = ("split-file", "%dxc_target", "%offloader", *NOT_JUDGED)


def interpret(
    script: Script, name: str, shader_name: str, with_data: bool
) -> tuple[tuple[Shader, ...], Test]:
    """Without data, long lists of numbers are only counted, and read as zeros."""
    pipes = [pipe for run in script.run_lines() for pipe in read_pipes(run)]
    if len(pipes) > MOST_COMMANDS:
        raise Malformed(pipes[MOST_COMMANDS][0].line, f"a file may run {MOST_COMMANDS} commands at most")
    files = split_files(script, name, pipes)
    # Pipelines are read first, because they tell best why a graphics test cannot run.
    runs = [command for command, *_ in pipes if command.program == "%offloader"]
    pipelines = {
        run: try_to_read(run, files, MOST_FILLED_BYTES // len(runs), with_data or run.negated) for run in runs
    }
    require_known(pipes)
    if not runs:
        raise unsupported("no RUN line calls %offloader")

    shaders: list[Shader] = []
    binaries, tests = {}, []
    for command, *filters in pipes:
        if command.program == "%dxc_target":
            numbered = f"{shader_name}@{len(shaders) + 1}" if shaders else shader_name
            shader, output = read_compile(command, files, numbered)
            shaders.append(shader)
            binaries[output] = shader
        elif command.program == "%offloader":
            _, *given = inputs_of(command)
            if len(given) != 1 or given[0] not in binaries:
                raise Malformed(
                    command.line, "%offloader must run one shader, which an earlier compile writes"
                )
            expectation = read_expectation(script, command, filters)
            target = Target.SPIRV if "Vulkan" in script.features else Target.DXIL
            tests.append(one_run(pipelines[command], binaries[given[0]], target, expectation, command.line))
    return tuple(shaders), merged(tests)


def one_run(
    pipeline: Pipeline | Malformed, shader: Shader, target: Target, expectation: Expectation, line: int
) -> Test:
    if isinstance(pipeline, Malformed):
        return refusal(malformed_report(pipeline), expectation, pipeline.message)
    try:
        test = lower(pipeline, shader, target)
    except Refused as error:
        if not expectation.fails:
            raise Malformed(line, str(error)) from None
        return refusal(f"{ERROR}{error}\n", expectation, str(error))
    if expectation.fails and not pipeline.results:
        raise unsupported("the test expects an error of LLVM's offloader that shaderblame does not make")
    if expectation.fails or expectation.patterns:
        return replace(test, checks=(TranscriptCheck(pipeline, expectation),))
    return test


def inputs_of(command: Command) -> list[str]:
    return [word for word in command.arguments if not word.startswith("-")]


def split_files(script: Script, file: str, pipes: list[Pipe]) -> dict[str, Part]:
    """By the names that RUN lines give them."""
    files = {"%s": Part(1, script.text, file)}
    for command, *_ in pipes:
        if command.program == "split-file":
            inputs = inputs_of(command)
            if len(inputs) != 2 or inputs[0] != "%s" or not inputs[1].startswith("%t"):
                raise Malformed(command.line, "write split-file %s %t")
            files |= {
                f"{inputs[1].rstrip('/')}/{name}": part
                for name, part in read_parts(script.text, file).items()
            }
    return files


def require_known(pipes: list[Pipe]) -> None:
    for first, *filters in pipes:
        if first.program not in KNOWN:
            raise unsupported(f"line {first.line} runs {first.program}, which shaderblame does not interpret")
        if first.program in ("split-file", "%dxc_target") and (first.negated or filters):
            raise unsupported(f"line {first.line} checks what {first.program} says, not what a shader does")


def try_to_read(
    offloader: Command, files: dict[str, Part], room: int, with_data: bool
) -> Pipeline | Malformed:
    if not (inputs := inputs_of(offloader)):
        raise Malformed(offloader.line, "%offloader needs a pipeline and a shader")
    part = named_file(inputs[0], files, offloader.line)
    try:
        return read_pipeline(part.text, part.first_line, room, with_data)
    except Malformed as error:
        if not offloader.negated:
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
    if command.arguments.count("%s") != 1:
        raise unsupported(f"line {command.line} gives FileCheck a file other than %s")
    patterns = Patterns(script.text, tuple(word for word in command.arguments if word != "%s"))
    try:
        if not patterns.directives():
            raise Malformed(command.line, f"FileCheck has no {patterns.prefixes[0]} line")
    except UsageError as error:
        raise unsupported(f"line {command.line} calls FileCheck with {error}") from None
    return patterns
