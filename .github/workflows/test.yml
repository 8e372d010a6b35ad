name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: macos-15, without-llvm: "" }
          # scripts/find-llvm can install LLVM only by apt or Homebrew.
          - { system: windows-2025, without-llvm: "1" }
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    env:
      SHIMMER_WITHOUT_LLVM: ${{ matrix.without-llvm }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # This says whether the runner has a GPU that the tests can use. Those that need one are skipped if it has not.
      - run: scripts/cargo-with-llvm run -- doctor
      - run: scripts/test
