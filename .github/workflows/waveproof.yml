# Replays the corpus on every change, fuzzes llc every night, and checks a pull request of LLVM on demand.
name: waveproof

on:
  push:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      llvm_pull_request:
        description: The number of a pull request of llvm/llvm-project to check, in place of a campaign
        type: string

permissions:
  contents: read

jobs:
  replay:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: scripts/setup llvm-22
      - run: cargo build --release --locked
      - run: target/release/waveproof replay corpus --junit replay.xml
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: replay
          path: replay.xml

  # In a fork of LLVM, run this on `pull_request`: the default checkout is then the merge commit.
  pull-request:
    if: inputs.llvm_pull_request
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: llvm/llvm-project
          # The merge commit. Its first parent is the base without the patch.
          ref: refs/pull/${{ inputs.llvm_pull_request }}/merge
          fetch-depth: 2
          path: llvm-project
          persist-credentials: false
      - run: scripts/setup cmake ninja-build
      - run: cargo build --release --locked
      - name: Build llc without the patch, and with it
        working-directory: llvm-project
        run: |
          patched=$(git rev-parse HEAD)
          git checkout --quiet HEAD^1
          cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_TARGETS_TO_BUILD=AMDGPU
          ninja -C build llc
          cp build/bin/llc ../base-llc
          git checkout --quiet "$patched"
          ninja -C build llc
      # Status 3 says that some changed function was left open, which the report lists. Only what is broken fails.
      - name: Check the functions that the patch changes
        run: >-
          target/release/waveproof validate llvm-project/llvm/test/CodeGen/AMDGPU
          --llc llvm-project/build/bin/llc --against ./base-llc --junit patch.xml || [ $? = 3 ]
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: patch
          path: patch.xml

  campaign:
    if: github.event_name == 'schedule' || (github.event_name == 'workflow_dispatch' && !inputs.llvm_pull_request)
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    strategy:
      fail-fast: false
      matrix:
        pass: [si-fold-operands, si-shrink-instructions, si-peephole-sdwa, peephole-opt]
        mcpu: [gfx900, gfx1100]
    env:
      PASS: ${{ matrix.pass }}
      MCPU: ${{ matrix.mcpu }}
    steps:
      - uses: actions/checkout@v4
      - run: scripts/setup llvm-22
      - run: cargo build --release --locked
      - run: >-
          target/release/waveproof fuzz --pass "$PASS" --mcpu "$MCPU"
          --seed "$GITHUB_RUN_NUMBER" --time 30m --out campaign
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: findings-${{ matrix.pass }}-${{ matrix.mcpu }}
          path: campaign
