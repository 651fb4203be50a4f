# Replays the corpus on every change, and fuzzes llc every night.
name: waveproof

on:
  push:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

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

  campaign:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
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
