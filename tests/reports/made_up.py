"""Made-up findings and runs."""

import base64
import json
import random
import re
from urllib.parse import unquote

import numpy as np
from support import chain_case, map_shader

from shaderblame.formats.results import CompilerRecord, DeviceRecord, SuiteRecord, TriageFile
from shaderblame.model import Result, SourceLine, Verdict
from shaderblame.model.compare import ExpectedTensor
from shaderblame.model.details import FindingDetails, RegressionTest, Reproducer
from shaderblame.model.findings import Finding, FindingKind, Unblamed
from shaderblame.model.fuzzing import FuzzRecord
from shaderblame.model.porting import Refusal, RefusalKind

DEVICES = ("reference", "lavapipe")
SHADER = map_shader("shader", "(uint)(int2)(x < (uint2)2)")
TEST = chain_case("reproducer", [SHADER], [1, 0, 77, 9], [1, 1, 0, 0]).test
BUGGY = "(uint)((int2)(uint2(x, 0) < 9u)).x"
"""Clang 23 gives -1 for true here, and DXC 1."""
GUILTY = SHADER.line(7)
INSTRUCTION = "%3 = sext <2 x i1> %2 to <2 x i32>"


def function(*lines):
    return "\n  ".join(["define void @main() {", "%2 = icmp ult <2 x i32> %1, splat (i32 2)", *lines]) + "\n}"


def mismatch(expected, actual, **options):
    expected = np.array(expected, np.int32)
    check = ExpectedTensor("Out", expected, **options)
    return check.mismatches({"Out": np.array(actual, np.int32).tobytes()})[0]


def wrong_at(places, total, **options):
    actual = np.arange(total)
    actual[places] = -1
    return mismatch(np.arange(total), actual, **options)


def wrong(test, *mismatches, device="reference"):
    return Result(test, "clang-23", device, Verdict.WRONG, (f"{test}_shader",), mismatches=mismatches)


def passing(test, device="reference", **fields):
    return Result(test, "clang-23", device, Verdict.PASS, (f"{test}_shader",), **fields)


def finding(id="0123456789", tests=("a",), **fields):
    defaults = {
        "kind": FindingKind.MISCOMPILE,
        "title": "[HLSL] Converting a vector comparison to `int2` gives -1 for true",
        "compiler": "clang-23",
        "shaders": [f"{test}_shader" for test in tests],
        "devices": ["reference"],
        "passes_on": [],
        "stage": "frontend",
        "line": GUILTY,
        "instruction": INSTRUCTION,
        "compilers": {"clang-23": Verdict.WRONG, "dxc": Verdict.PASS, "clang-22": Verdict.WRONG},
    }
    return Finding(id=id, tests=list(tests), **defaults | fields)


def details(finding, result=None, **fields):
    result = result or wrong("reproducer", mismatch([1, 1, 0, 0], [-1, -1, 0, 0]))
    defaults = {
        "examples": dict(zip(finding.shaders, finding.tests, strict=False)),
        "sample_command": "shaderblame run core --name a",
        "sample_log": "StartGroup: a\nEndGroup: a [Failed]",
        "stage_evidence": "With every LLVM pass turned off, the IR already fails.",
        "reproducer": Reproducer(TEST, f"#--- source.hlsl\n{SHADER.source}", result, True),
        "ir": {"frontend.ll": function(INSTRUCTION), "optimised.ll": function("; optimised")},
        "source": SHADER.source,
        "result": result,
        "compile_command": "clang --driver-mode=dxc -T cs_6_0 shader.hlsl -Fo shader.out".split(),  # noqa: SIM905
        "versions": {"clang-22": "clang 22.1.0"},
        "regression_test": RegressionTest(
            "clang/test/CodeGenHLSL", ".hlsl", "// CHECK: zext\n", "clang 21.1"
        ),
    }
    return FindingDetails(finding, **defaults | fields)


def run_of(results, findings=(), **fields):
    defaults = {
        "suite": SuiteRecord(("operators",), 0, len(results), ""),
        "compilers": [CompilerRecord("clang-23", "clang 23.1.3", "1"), CompilerRecord("dxc", "DXC 1.8", "2")],
        "devices": [DeviceRecord("reference", "the interpreter"), DeviceRecord("lavapipe", "llvmpipe 25.0")],
        "unblamed": [],
        "date": "2026-03-14T12:00:00+00:00",
    }
    return TriageFile(results=list(results), findings=list(findings), **defaults | fields)


def large_run(findings=50, tests=10_000):
    """Finding n has n tests. Each third finding is new."""
    draw = random.Random(1)
    all_details, results = [], []
    for n in range(1, findings + 1):
        names = [f"OperatorTests::Bug{n}#{k}" for k in range(n)]
        facts = {"known": n % 3 > 0, "found_after": 600 * (n / findings) ** 2, "devices": list(DEVICES)}
        own = [wrong(name, wrong_at([draw.randrange(900)], 900), device=d) for name in names for d in DEVICES]
        if n % 5 == 0:
            message = "Assertion `isa<To>(Val)' failed."
            facts |= {"kind": FindingKind.COMPILER_CRASH, "stage": "dxil-op-lower", "signature": message}
            facts |= {"title": "[HLSL] A crash on `WaveActiveMax` in a nested branch"}
            own = [Result(r.test, r.compiler, r.device, Verdict.COMPILER_CRASH, detail=message) for r in own]
        texture = wrong("reproducer", wrong_at(slice(300, 420), 768, image=(16, 16, 3)))
        result = own[0] if n % 5 == 0 else texture if n == 6 else None
        all_details.append(details(finding(f"id{n:08}", names, **facts), result))
        results += own
    results += [wrong("uneven", wrong_at([299], 300)), wrong("overflows", wrong_at([3], 64))]
    results += [
        passing("my folder/no checks.test", checks_nothing=True),
        passing("blur.hlsl:main", coverage=0.6),
    ]
    results.append(
        Result("old.hlsl:main", "clang-23", "reference", Verdict.COMPILE_ERROR, detail="error: no")
    )
    results.append(Result("mesh", "clang-23", "reference", Verdict.UNSUPPORTED, detail="it is a mesh shader"))
    rest = tests - len({result.test for result in results})
    results += [passing(f"OperatorTests::Gemm#{k}", device) for k in range(rest) for device in DEVICES]
    line = SourceLine("old.hlsl", 12, "float4 color = a ? b : c;")
    return all_details, run_of(
        results,
        [each.finding for each in all_details],
        unblamed=[
            Unblamed(
                "overflows", "reference", "the shader overflows an `int`", SourceLine("o.hlsl", 3, "x * x;")
            ),
            Unblamed("uneven", "reference", "it fails with the baseline too"),
        ],
        porting=[
            Refusal(RefusalKind.INTENDED, "`?:` on vectors", "Use `select`.", ["old.hlsl:main"], "no", line)
        ],
        fuzz=FuzzRecord(700, 9000, [(t, 9000 * t // 700) for t in range(0, 700, 50)], 410, 420, [("a", "b")]),
    )


def explorer_session(text):
    state = base64.b64decode(unquote(re.search(r"clientstate/([^)]+)", text)[1]))
    return json.loads(state)["sessions"][0]
