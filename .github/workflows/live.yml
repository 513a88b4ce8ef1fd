# Checks what no test can: PyTorch's own indexes and nightlies, uv's Pythons and the registry's image.
name: Live services

on:
  push:
    branches: [main]
  schedule:
    - cron: "40 14 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  first-day:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: make .venv/ready
      - run: .venv/bin/torch-repro doctor
      - run: .venv/bin/python scripts/check_live.py
