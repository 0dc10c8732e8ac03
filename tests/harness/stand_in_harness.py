"""Stands in for TE.exe: `stand_in_harness.py FOLDER DEVICE TEST`, with its rules in FOLDER/rules.json."""

import json
import sys
import time
from pathlib import Path

folder, device, test = Path(sys.argv[1]), sys.argv[2], sys.argv[3].removeprefix("/name:")
rules = json.loads((folder / "rules.json").read_text())
with (folder / "runs").open("a") as log:
    log.write(test + "\n")
runs = (folder / "runs").read_text().splitlines()
if len(runs) == rules.get("stall_at"):
    (folder / "stalled").touch()
    time.sleep(5)
if len(runs) == rules.get("rebuild_at"):
    (folder / "install/s1.cso").write_text("rebuilt")


def suspect(shader):
    return (folder / rules.get("loads", "install") / f"{shader}.cso").read_text().startswith("suspect")


for shader in rules.get("reads", []):
    suspect(shader)
causes = rules["causes"].get(test, []) + rules["causes"].get(f"{test}@{device}", [])
failed = any(all(map(suspect, cause)) for cause in causes)
failed |= test in rules.get("flaky", []) and runs.count(test) % 2 == 1
if rules.get("crashes_late"):
    print(f"StartGroup: {test}\nEndGroup: {test} [Passed]")
    sys.exit(139 * failed)
if not rules.get("taef", True):
    sys.exit(failed)
print(f"StartGroup: {test}\nEndGroup: {test} [{'Failed' if failed else 'Passed'}]")
