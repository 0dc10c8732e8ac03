"""The reference device's speed beside lavapipe's, and how it scales. Needs Linux.

python benchmarks/reference.py [--only core|scaling]
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time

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


def main() -> None:
    parts = {"core": core, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
