# The tools come from the project's environment, so their versions are those that CI uses.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run --no-sync ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: uv run --no-sync ruff format --force-exclude
        language: system
        types_or: [python, pyi, markdown]
      - id: mypy
        name: mypy
        entry: uv run --no-sync mypy
        language: system
        files: ^src/
        pass_filenames: false
      - id: lint-imports
        name: import layers
        entry: uv run --no-sync lint-imports
        language: system
        files: ^(src/|pyproject\.toml$)
        pass_filenames: false
