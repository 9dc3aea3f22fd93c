# Copy to .github/workflows/. OWNER is the account that hosts your copy of adjudge.
name: Evaluate
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: OWNER/adjudge@main
        with:
          file: evals/cases.csv
          args: --min-pass-rate 0.8
