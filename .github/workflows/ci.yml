name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  # Every test and linter. In Debian, since the tests want its Chromium, which on Ubuntu is a snap.
  everything:
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm
      options: --init --shm-size=1g
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  # The sdist, and the wheel made from it, each in a clean environment; then the tests that need no other program.
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install build && python -m build
      - name: Install each package and try it
        run: |
          scripts=$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)
          for package in dist/*; do
            python -m venv --clear "$RUNNER_TEMP/clean"
            "$RUNNER_TEMP/clean/$scripts/python" -m pip install -q "$package"
            python packaging/check.py "$RUNNER_TEMP/clean/$scripts/agentpark"
          done
      - run: python -m pip install -q -e ".[test]"
      - run: python -m pytest -n 2 tests/engine tests/store tests/agent tests/replay tests/care tests/test_examples.py
