"""The reference device's speed beside lavapipe's, and how it scales. Needs Linux.

python benchmarks/reference.py [--only core|scaling|drawing] [--against SOURCE_FOLDER]

`drawing` runs bare shaders with heavy loops. With `--against`, it gives ratios to another checkout's `src`.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Binding, Dispatch, Kind, Shader, Target
from shaderblame.toolchains.store import toolchain_root

GROUP = 256
MILLION = 4000 * GROUP
# A local array, groupshared memory with barriers, a wave operation and an atomic, so that every check works.
SHADER = Shader(
    "scaling",
    """
StructuredBuffer<uint> In : register(t0);
RWStructuredBuffer<uint> Out : register(u1);
RWStructuredBuffer<uint> Total : register(u2);
groupshared uint tile[256];
[numthreads(256, 1, 1)]
void main(uint i : SV_DispatchThreadID, uint lane : SV_GroupIndex) {
    uint x = i, steps[4] = {1, 2, 3, i};
    for (uint turn = 0; turn < In[0]; turn++) {
        tile[lane] = x * 3 + steps[x % 4];
        GroupMemoryBarrierWithGroupSync();
        x = tile[255 - lane];
        GroupMemoryBarrierWithGroupSync();
    }
    Out[i] = x;
    uint sum = WaveActiveSum(x);
    if (WaveIsFirstLane())
        InterlockedAdd(Total[0], sum);
}
""",
)
BINDINGS = (
    Binding(Kind.STRUCTURED, ("In",), 0, stride=4),
    Binding(Kind.RW_STRUCTURED, ("Out",), 1, stride=4),
    Binding(Kind.RW_STRUCTURED, ("Total",), 2, stride=4),
)


def cold_core_suite(device: str) -> float:
    """Wall seconds, with neither compiled shaders nor the driver's pipelines in a cache."""
    find_device(device)
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {
            "SHADERBLAME_CACHE": empty,
            "SHADERBLAME_TOOLCHAINS": str(toolchain_root()),
        }
        command = [sys.executable, "-m", "shaderblame", "run", "--compiler", "dxc", "--device", device]
        start = time.perf_counter()
        output = subprocess.run(command, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if output.returncode > 1:
        sys.exit(output.stderr)
    print(f"{seconds:6.1f} s  {output.stdout.splitlines()[-1]}")
    return seconds


def core() -> None:
    find_compiler("dxc")
    ours, theirs = cold_core_suite("reference"), cold_core_suite("lavapipe")
    print(f"core suite, cold caches: reference takes {ours / theirs:.2f}x the wall time of lavapipe")


def expected(threads: int, turns: int) -> np.ndarray:
    x = i = np.arange(threads, dtype=np.uint32)
    for _ in range(turns):
        x = (x * 3 + np.where(x % 4 == 3, i, x % 4 + 1)).reshape(-1, GROUP)[:, ::-1].ravel()
    return x


def dispatch(binary: Binary, threads: int, turns: int) -> tuple[float, float]:
    """CPU seconds, and the process's peak MiB."""
    device = find_device("reference").open()
    buffers = {"In": np.uint32(turns).tobytes(), "Out": bytes(4 * threads), "Total": bytes(4)}
    device.run(Dispatch(SHADER, BINDINGS), binary, buffers)
    start = time.process_time()
    written = device.run(Dispatch(SHADER, BINDINGS, (threads // GROUP, 1, 1)), binary, buffers)
    cost = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    want = expected(threads, turns)
    assert (written["Out"], written["Total"]) == (want.tobytes(), want.sum(dtype=np.uint32).tobytes())
    return cost


def scaling() -> None:
    binary = find_compiler("dxc").compile(SHADER, Target.DXIL, Limits())
    seconds = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for threads, turns in ((MILLION // 10, 10), (MILLION, 10), (MILLION // 10, 100)):
            cpu, peak = pool.apply(dispatch, (binary, threads, turns))
            seconds.append(cpu)
            print(f"{threads:9,} threads, {turns:3} turns: {cpu:5.2f} CPU s, peak {peak:4.0f} MiB")
    print(f"10x the threads: {seconds[1] / seconds[0]:.1f}x the time")
    print(f"10x the turns: {seconds[2] / seconds[0]:.1f}x the time")


HEAVY = """cbuffer C : register(b0) {{ uint mask; uint pick; float scale; }};
StructuredBuffer<float4> In : register(t0);
RWStructuredBuffer<float> Out : register(u0);
groupshared float sums[256];
[numthreads(256, 1, 1)]
void main(uint t : SV_GroupIndex) {{
  float4 s = 0;
  [loop] for (uint k = 0; k < {turns}; ++k) {{ {step} }}
  sums[t] = dot(s, 1.0.xxxx);
  GroupMemoryBarrierWithGroupSync();
  if (pick != 0xffffffff) Out[t] = sums[pick % 256];
}}
"""
LEAST_MEASURABLE = 0.03
"""CPU seconds a shader. A smaller cost is lost in the noise of starting the command."""
HEAVY_STEPS = (
    "s += In[(t + k) | mask];",
    "s = max(s, In[t * 3 + k] * scale);",
    "s += In[t + k] * In[k];",
    "float4 d = In[k] - In[t]; s += d * rsqrt(dot(d, d) + 1.0f);",
)


def cpu_seconds(command: list[str], environment: dict[str, str]) -> tuple[float, str]:
    """For a command and its workers, with its last verdicts."""
    before = os.times()
    output = subprocess.run(command, env=environment, capture_output=True, text=True)
    after = os.times()
    verdicts = [line for line in output.stdout.splitlines() if line.startswith("clang-23 on")]
    return sum(after[2:4]) - sum(before[2:4]), verdicts[-1] if verdicts else output.stderr


def drawing_costs(source: Path) -> list[float]:
    """CPU seconds a shader, cold and then again. What a run of one trivial shader costs is left out."""
    with tempfile.TemporaryDirectory() as scratch:
        heavy, trivial = Path(scratch, "heavy"), Path(scratch, "trivial.hlsl")
        heavy.mkdir()
        shaders = [HEAVY.format(turns=turns, step=step) for turns in (200, 256) for step in HEAVY_STEPS]
        for number, shader in enumerate(shaders):
            (heavy / f"{number}.hlsl").write_text(shader)
        environment = os.environ | {
            "PYTHONPATH": str(source),
            "SHADERBLAME_CACHE": str(Path(scratch, "cache")),
            "SHADERBLAME_TOOLCHAINS": str(toolchain_root()),
        }
        run = [sys.executable, "-m", "shaderblame", "run", "--compiler", "clang-23", "--jobs", "1"]
        for turns in (1, 2):  # the first also fills the compiler's caches
            trivial.write_text(HEAVY.format(turns=turns, step=HEAVY_STEPS[0]))
            fixed = [cpu_seconds([*run, str(trivial)], environment)[0] for _ in range(2)]
        costs = []
        for label, start in zip(("cold", "again"), fixed, strict=True):
            seconds, verdicts = cpu_seconds([*run, str(heavy)], environment)
            costs.append(max((seconds - start) / len(shaders), LEAST_MEASURABLE))
            print(
                f"{source}, {label}: {costs[-1]:.3f} CPU s a shader, after {start:.1f} s to start. {verdicts}"
            )
        return costs


def drawing(against: Path | None) -> None:
    ours = drawing_costs(Path(__file__).parents[1] / "src")
    if against:
        cold, again = (old / new for old, new in zip(drawing_costs(against), ours, strict=True))
        print(f"heavy loops: {cold:.1f}x as fast cold, and {again:.1f}x when run again")


def main() -> None:
    parts = {"core": core, "scaling": scaling, "drawing": lambda: drawing(arguments.against)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--against", type=Path)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
