# Each system's wheels and app. pyproject.toml has the wheels' settings. This workflow has never been run.
name: Release

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # An app runs on no older a Linux than the one that built it.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: pipx run "cibuildwheel>=3.2,<4" --output-dir wheelhouse
      - name: Pack the app
        run: |
          python -m venv build/packing
          source build/packing/*/activate
          wheel=$(ls wheelhouse/*-cp314-*.whl)
          pipx run uv pip install --torch-backend=cpu "$wheel[app]" "pyinstaller>=6.22,<7"
          python app/build.py build/app
      - name: Try the app
        run: build/app/ssrt/ssrt demo --engine native
      - uses: actions/upload-artifact@v4
        with:
          name: ssrt-${{ matrix.os }}
          path: |
            wheelhouse/*.whl
            build/app/ssrt-*
