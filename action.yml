name: adjudge
description: Score a file of cases, hold it against the default branch's last passing run, and write the job summary.

inputs:
  file:
    description: The file of cases.
    required: true
  args:
    description: More arguments for `adjudge run`, quoted as in a shell. Nothing in them is expanded.
    default: ""
  extras:
    description: The extras to install, separated by commas.
    default: ""
  baseline-name:
    description: Keeps baselines apart within a repository. Change it to start afresh. By default, the file's path.
    default: ""
  fail-on-new-failure:
    description: Whether to fail on any case that the baseline didn't fail.
    default: "false"

outputs:
  reports:
    description: The folder that holds report.md, report.html, report.xml and report.json.
    value: ${{ steps.prepare.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install adjudge
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"

    - name: Name the caches
      id: prepare
      shell: python
      env:
        NAME: ${{ inputs.baseline-name || inputs.file }}
      run: |
        import hashlib, os
        from pathlib import Path

        judge = Path(os.environ["GITHUB_ACTION_PATH"], "src/adjudge/models/embedded")
        code = b"".join(path.read_bytes() for path in sorted(judge.glob("*.py")))
        name = hashlib.sha256(os.environ["NAME"].encode()).hexdigest()[:16]
        folder = Path(os.environ["RUNNER_TEMP"], "adjudge")
        with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
            print(f"model-key=adjudge-model-{hashlib.sha256(code).hexdigest()[:16]}", file=outputs)
            print(f"models={folder / 'models'}", file=outputs)
            print(f"baseline-key=adjudge-baseline-{name}", file=outputs)
            print(f"baseline={folder / name / 'baseline.json'}", file=outputs)
            print(f"reports={folder / name / 'reports'}", file=outputs)

    - name: Restore the embedded judge
      id: model
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.models }}
        key: ${{ steps.prepare.outputs.model-key }}

    - name: Fetch the baseline
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.baseline }}
        key: ${{ steps.prepare.outputs.baseline-key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.baseline-key }}-

    - name: Score the cases
      id: score
      shell: python
      env:
        FILE: ${{ inputs.file }}
        ARGS: ${{ inputs.args }}
        FAIL_ON_NEW_FAILURE: ${{ inputs.fail-on-new-failure }}
        BASELINE: ${{ steps.prepare.outputs.baseline }}
        REPORTS: ${{ steps.prepare.outputs.reports }}
        ADJUDGE_MODELS_DIR: ${{ steps.prepare.outputs.models }}
        HF_HUB_CACHE: ${{ steps.prepare.outputs.models }}/hub
      run: |
        import os, shlex, shutil, subprocess, sys
        from pathlib import Path

        baseline, reports = Path(os.environ["BASELINE"]), Path(os.environ["REPORTS"])
        shutil.rmtree(reports, ignore_errors=True)
        command = [sys.executable, "-m", "adjudge", "run", *shlex.split(os.environ["ARGS"])]
        command += [f"--output={reports / 'report'}.{end}" for end in ("md", "html", "xml", "json")]
        summary = "There is no baseline yet, so the pass rate decides.\n\n"
        if baseline.exists():
            strict = os.environ["FAIL_ON_NEW_FAILURE"].lower() == "true"
            command += [f"--baseline={baseline}", *["--fail-on-new-failure"] * strict]
            summary = ""
        code = subprocess.run([*command, "--", os.environ["FILE"]]).returncode
        if (reports / "report.md").exists():
            summary += (reports / "report.md").read_text("utf-8")
        else:
            summary = "### ❌ Nothing was scored\n\nThe step's log says why.\n"
        with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as page:
            page.write(summary)
        with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
            downloaded = code in (0, 1) and Path(os.environ["ADJUDGE_MODELS_DIR"]).exists()
            print(f"downloaded={str(downloaded).lower()}", file=outputs)
        if not code:
            from adjudge.store import load_run

            # As with `--baseline latest`, so that small losses add up.
            change = load_run(reports / "report.json").verdict.comparison
            if not (change and change.only_worse):
                shutil.copy(reports / "report.json", baseline)
        sys.exit(code)

    - name: Save the embedded judge
      if: ${{ !cancelled() && steps.score.outputs.downloaded == 'true' && steps.model.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.models }}
        key: ${{ steps.prepare.outputs.model-key }}

    - name: Keep the run as the next baseline
      if: ${{ !startsWith(github.event_name, 'pull_request') && github.ref_name == github.event.repository.default_branch }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.baseline }}
        key: ${{ steps.prepare.outputs.baseline-key }}-${{ github.run_id }}-${{ github.run_attempt }}
