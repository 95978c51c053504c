name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # The oldest Rust that the project supports. A newer clippy has lints that the code has not met.
      - run: rustup default 1.95
      - run: .ci/run
