import pytest

from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.patterns import Patterns

OUTPUT = "Name:   A\nData: [ 1, 2, 1 ]\n\nName:   B\nData: [ 3, 3 ]\n"


@pytest.mark.parametrize(
    ("lines", "passes"),
    [
        ("CHECK: Name: A; CHECK: 2; CHECK: 3", True),
        ("CHECK: 3; CHECK: 2", False),
        ("CHECK: A; CHECK-NEXT: 1; CHECK: 2", True),
        ("CHECK: A; CHECK-NEXT: B", False),
        ("CHECK: 1,; CHECK-NEXT: 2", False),
        ("CHECK: 1,; CHECK-SAME: 2", True),
        ("CHECK: 1,; CHECK-SAME: 3", False),
        ("CHECK: 1 ]; CHECK-EMPTY:; CHECK-NEXT: B", True),
        ("CHECK: A; CHECK-EMPTY:", False),
        ("CHECK: A; CHECK-NOT: 3; CHECK: [ 3", True),
        ("CHECK: A; CHECK-NOT: 2; CHECK: B", False),
        ("CHECK: B; CHECK-NOT: 3", False),
        ("CHECK-LABEL: A; CHECK: 3; CHECK-LABEL: B", False),
        ("CHECK-LABEL: A; CHECK-NEXT: Data; CHECK-LABEL: B; CHECK: 3", True),
        ("CHECK-DAG: B; CHECK-DAG: A; CHECK: 3", True),
        ("CHECK-DAG: 2; CHECK-DAG: 2", False),
        ("CHECK-COUNT-2: Name", True),
        ("CHECK-COUNT-3: Name", False),
        ("CHECK: [ {{[0-9]}}, 2", True),
        ("CHECK: [ [[N:[0-9]]],; CHECK: 2, [[N]] ]", True),
        ("CHECK: [ [[N:[0-9]]],; CHECK: 3, [[N]] ]", False),
    ],
)
def test_directives_match_as_in_llvm(lines, passes):
    assert (Patterns(lines.replace("; ", "\n") + "\n").complaint(OUTPUT) is None) == passes


@pytest.mark.parametrize(
    ("option", "lines", "passes"),
    [
        ("--check-prefixes=A,B", "A: Name: A; CHECK: 9; B: 3", True),
        ("-check-prefix A --check-prefix=B", "A: Name: A; B: 9", False),
        ("--match-full-lines", "CHECK: Name:\tA", True),
        ("--match-full-lines", "CHECK: Name", False),
        ("--match-full-lines", "CHECK: Name: A; CHECK-NOT: 2", False),
        ("--strict-whitespace", "CHECK: Name: A", False),
        ("--dump-input=always", "CHECK: {{Name: A}}", True),
        ("--ignore-case", "CHECK: name: b", True),
        ("-DN=3", "CHECK: [ [[N]], 3", True),
        ("-DN=2", "CHECK: [ [[N]]", False),
        ("--implicit-check-not=3", "CHECK: A; CHECK: 3, 3", True),
        ("--implicit-check-not=2", "CHECK: A; CHECK: 3, 3", False),
    ],
)
def test_options(option, lines, passes):
    patterns = Patterns(lines.replace("; ", "\n") + "\n", tuple(option.split()))
    assert (patterns.complaint(OUTPUT) is None) == passes


def test_a_complaint_names_the_line_and_shows_the_output():
    complaint = Patterns("# CHECK: Name: B\n# CHECK: [ 4\n").complaint(OUTPUT)
    assert complaint.startswith("Line 2, `CHECK: [ 4`: not found") and "[ 3, 3 ]" in complaint


@pytest.mark.parametrize("line", ["CHECK: {{(}}", "CHECK: {{open", "CHECK: [[UNSET]]"])
def test_a_bad_pattern_is_malformed(line):
    with pytest.raises(Malformed) as error:
        Patterns(f"\n{line}\n").directives()
    assert error.value.line == 2
