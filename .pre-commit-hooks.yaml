- id: verifair
  name: verifair
  description: Runs the fairness checks that pyproject.toml lists.
  entry: verifair check
  language: python
  pass_filenames: false
  # A rule may import any module, and a model or its data may be any file.
  always_run: true
