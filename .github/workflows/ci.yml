# Only the Linux steps have been run, and not on GitHub. actionlint accepts the whole file.
name: CI
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      UV_PYTHON: "3.11"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.UV_PYTHON }}
      - run: python -m pip install uv
      - name: Cache the embedded judge's download
        uses: actions/cache@v5
        with:
          path: ~/.cache/huggingface/hub
          key: judge-${{ runner.os }}-${{ hashFiles('src/adjudge/models/embedded/*.py') }}
      - name: Run every check
        if: runner.os == 'Linux'
        run: .ci/run
      - name: Run the tests
        if: runner.os != 'Linux'
        run: uv run --all-extras --group dev pytest
