name: Build
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Install
        run: python -m pip install ".[bpy]" -r tools/requirements.txt
      - name: Blender's libraries
        if: runner.os == 'Linux'
        run: sudo apt-get install -y libxi6 libxkbcommon0 libsm6 libxxf86vm1 libxfixes3 libxrender1 libgl1
      - name: Test
        run: python -m pytest python_tests/test_{transaction,git,python,merge,mcp}.py
      - name: Wheel and extension
        run: python tools/dist.py
      - uses: actions/upload-artifact@v4
        with:
          name: blendgate-${{ matrix.os }}
          path: |
            dist/*.whl
            dist/*.zip
  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.whl ./*.zip
        env:
          GH_TOKEN: ${{ github.token }}
