- id: c90eedf834
  title: '[HLSL] `+` on `bool` gives 0 instead of 2'
  note: Stored by the release
  url: ''
  reproducer: known-bugs/c90eedf834.test
  kind: miscompile
  devices:
  - reference

- id: 272f9ff5a2
  title: '[HLSL] Converting a vector comparison to `int2` gives -1 for true'
  note: Stored by the release
  url: ''
  reproducer: known-bugs/272f9ff5a2.test
  kind: miscompile
  devices:
  - reference
