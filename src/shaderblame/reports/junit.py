"""JUnit XML. A test fails there exactly when it fails the job."""

import re
from collections.abc import Sequence
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from shaderblame.files import write_output
from shaderblame.formats.taef_writer import explanation
from shaderblame.model import MALFORMED, Result, Verdict
from shaderblame.reports.known import Known

NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def xml_text(text: str) -> str:
    return NOT_IN_XML.sub("\ufffd", text)


def test_case(result: Result, known: Known) -> TestCase:
    case = TestCase(xml_text(result.test), xml_text(f"{result.compiler}.{result.device}"))
    entry: Failure | Skipped
    if known.new_failures([result]):
        entry = Failure(
            "unexpectedly passed" if result.verdict is Verdict.PASS else str(result.verdict),
            str(result.verdict),
        )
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


def write_junit(path: Path, results: Sequence[Result], known: Known, error: str = "") -> None:
    """`error` says why the job as a whole was not done."""
    document = JUnitXml("shaderblame")
    for device in dict.fromkeys(result.device for result in results):
        suite = TestSuite(xml_text(device))
        suite.add_testcases([test_case(result, known) for result in results if result.device == device])
        document.add_testsuite(suite)
    if error:
        case, suite = TestCase("the job", "shaderblame"), TestSuite("shaderblame")
        case.result = [Error(xml_text(error))]
        suite.add_testcase(case)
        document.add_testsuite(suite)
    document.update_statistics()
    write_output(path, b'<?xml version="1.0" encoding="utf-8"?>\n' + document.tostring())
