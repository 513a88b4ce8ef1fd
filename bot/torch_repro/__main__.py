"""Lets `python -m torch_repro` stand for the command."""

from torch_repro.cli.app import main

main()
