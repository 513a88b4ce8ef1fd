from torch_repro.cli.app import main

main()
