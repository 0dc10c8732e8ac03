"""Agreement with LLVM's offloader on lavapipe, and pass rates on the reference device.

python benchmarks/offload_agreement.py FOLDER [--device D]... [--compiler C]...

FOLDER holds tests of offload-test-suite, and `verdicts.tsv`: a row for each test and a column for each
compiler, with what LLVM's offloader said on lavapipe.
"""

import argparse
import csv
from collections import Counter
from contextlib import closing
from pathlib import Path

from shaderblame.compilers import PINNED, find_compiler
from shaderblame.devices import find_device
from shaderblame.model import Result, Verdict
from shaderblame.runner import Runner, Trial
from shaderblame.suites import offload

NOT_BUILT = (Verdict.COMPILE_ERROR, Verdict.COMPILER_CRASH, Verdict.INVALID)


def explain(result: Result) -> str:
    reason = result.detail or " ".join(mismatch.log for mismatch in result.mismatches)
    expected = " (XFAIL)" if result.expected_failure else ""
    return f"{result.test}: {result.verdict}{expected} {' '.join(reason.split())[:160]}"


def print_agreement(results: list[Result], theirs: dict[str, str]) -> None:
    binding = [r for r in results if theirs.get(r.test) in (Verdict.PASS, Verdict.WRONG)]
    judged = [r for r in binding if r.verdict is not Verdict.SKIPPED]
    differing = [r for r in judged if r.verdict != theirs[r.test]]
    print(f"  {len(judged) - len(differing)} of {len(judged)} agree; {len(binding) - len(judged)} skipped")
    for result in differing:
        print(f"    theirs {theirs[result.test]}, ours {explain(result)}")


def print_pass_rate(results: list[Result]) -> None:
    built = [r for r in results if r.verdict not in (Verdict.SKIPPED, *NOT_BUILT)]
    others = [r for r in built if r.verdict is not Verdict.PASS]
    print(f"  {len(built) - len(others)} of the {len(built)} eligible tests that compile pass")
    for result in others:
        print(f"    {explain(result)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", action="append")
    parser.add_argument("--compiler", action="append", choices=PINNED)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    cases = offload.load(options.folder)
    with closing(Runner(options.jobs)) as runner:
        for device in map(find_device, options.device or ("lavapipe", "reference")):
            for compiler in map(find_compiler, options.compiler or PINNED):
                finished = runner.run_all([Trial(case, compiler, device) for case in cases])
                results = sorted((result for _, result in finished), key=lambda result: result.test)
                counts = Counter(result.verdict for result in results).most_common()
                print(f"{compiler.name} on {device.name}: {', '.join(f'{n} {v}' for v, n in counts)}")
                if device.name == "lavapipe":
                    with (options.folder / "verdicts.tsv").open(encoding="utf-8") as file:
                        rows = csv.DictReader(file, delimiter="\t")
                        print_agreement(results, {row["test"]: row[compiler.name] for row in rows})
                else:
                    print_pass_rate(results)


if __name__ == "__main__":
    main()
