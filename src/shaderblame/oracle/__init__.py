"""Two builds of a shader give different outputs. Whose fault is that?

There are three answers, and the suspect and the baseline are judged alike.

- The difference is excused (`acquittal`, `reasons`) if an experiment shows that the language allows it.
- A compiler is accused (`testimony`) if it contradicts itself, or two independent witnesses agree against it.
- Otherwise the compilers disagree, and neither is blamed.

`comparison` applies the first rule to a test that has no expected values of its own.
"""
