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
      - id: generate
        name: generated parts of the charts and the docs
        entry: make generate
        language: system
        pass_filenames: false
        files: ^(dev|charts|libs|services)/
