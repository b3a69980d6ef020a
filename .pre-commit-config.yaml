# The hooks use the project's own pinned tools, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: make lint
        language: system
        pass_filenames: false
        types: [python]
      - id: charts
        name: generated parts of the charts
        entry: make charts
        language: system
        pass_filenames: false
        files: ^(dev/|charts/|services/.*/api)
