# Copy to .github/workflows/rtlevolve.yml in a repository that has an rtlevolve.toml.
# The job fails when a pull request leaves a proved gain of more than 2% unclaimed.
name: rtlevolve

on:
  pull_request:
    paths: ["**.v", "**.sv", "**.vh", "**.svh", "**.f", rtlevolve.toml]

permissions:
  contents: read

jobs:
  optimize:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install
        env:
          # A repository variable that says what pip installs: a git URL with a tag, or a wheel.
          RTLEVOLVE_PACKAGE: ${{ vars.RTLEVOLVE_PACKAGE }}
        run: |
          sudo apt-get update && sudo apt-get install --yes iverilog
          pip install "${RTLEVOLVE_PACKAGE:?set this repository variable}"

      # A count of candidates, not a time, so that the verdict does not depend on the runner.
      - name: Optimize
        run: rtlevolve optimize --candidates 200 --fail-on-gain 2% --out rtlevolve-out

      - name: Show the report
        if: ${{ !cancelled() && hashFiles('rtlevolve-out/report.md') != '' }}
        run: cat rtlevolve-out/report.md >> "$GITHUB_STEP_SUMMARY"

      # Unpack it in a checkout, and `rtlevolve review rtlevolve-out` works there.
      - name: Keep the patches
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rtlevolve-out
          path: rtlevolve-out
          include-hidden-files: true
