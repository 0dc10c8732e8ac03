"""JUnit XML. A test fails there exactly when it fails the job."""

import re
from collections.abc import Sequence
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from shaderblame.files import write_output
from shaderblame.formats.taef_writer import explanation
from shaderblame.model import MALFORMED, Result, Verdict
from shaderblame.reports.changes import Changes
from shaderblame.reports.privacy import public

LOST = "no longer run"
NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def xml_text(text: str) -> str:
    return NOT_IN_XML.sub("\ufffd", public(text))


def test_case(result: Result, changes: Changes) -> TestCase:
    case = TestCase(xml_text(result.test), xml_text(f"{result.compiler}.{result.device}"))
    entry: Failure | Skipped
    if (remark := changes.new.get(result)) is not None:
        outcome = "unexpectedly passed" if result.surprising and not result.verdict.failed else result.verdict
        entry = Failure(
            xml_text(f"{outcome} ({remark})" if remark and changes.compared else outcome), str(result.verdict)
        )
    elif fate := changes.lost.get((result.test, result.device)):
        entry = Failure(fate, LOST)
    elif result.signature == MALFORMED:
        entry = Failure(MALFORMED, MALFORMED)
    elif result.verdict is Verdict.PASS:
        return case
    else:
        excuse = "expected failure: " if result.expected_failure else "known failure: "
        entry = Skipped((excuse if result.verdict.failed else "") + result.verdict)
    entry.text = xml_text("\n".join(explanation(result)))
    case.result = [entry]
    return case


def write_junit(path: Path, results: Sequence[Result], changes: Changes, error: str = "") -> None:
    """`error` says why the job as a whole was not done."""
    document = JUnitXml("shaderblame")
    present = {(result.test, result.device) for result in results}
    absent = [
        Result(test, "absent", device, Verdict.SKIPPED)
        for test, device in changes.lost
        if (test, device) not in present
    ]
    results = [*results, *absent]
    for device in dict.fromkeys(result.device for result in results):
        suite = TestSuite(xml_text(device))
        suite.add_testcases([test_case(result, changes) for result in results if result.device == device])
        document.add_testsuite(suite)
    if error:
        case, suite = TestCase("the job", "shaderblame"), TestSuite("shaderblame")
        case.result = [Error(xml_text(error))]
        suite.add_testcase(case)
        document.add_testsuite(suite)
    document.update_statistics()
    write_output(path, b'<?xml version="1.0" encoding="utf-8"?>\n' + document.tostring())
