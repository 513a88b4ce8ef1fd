# One image per line. `driver` is the oldest NVIDIA driver that runs the line's wheels.
lines:
  "11": {driver: "450.80.02"}
  "12": {driver: "525.60.13"}
  "13": {driver: "580"}

# The variants to look for on PyTorch's indexes, with the compute capabilities that each runs on.
# The upper ends are exclusive. `oldest_by_torch` replaces the lower end from each torch on.
variants:
  cu117: {cuda: "11.7", capabilities: ["3.7", "9.0"]}
  cu118: {cuda: "11.8", capabilities: ["3.7", "10.0"]}
  cu121: {cuda: "12.1", capabilities: ["5.0", "10.0"]}
  cu124: {cuda: "12.4", capabilities: ["5.0", "10.0"]}
  cu126: {cuda: "12.6", capabilities: ["5.0", "10.0"]}
  cu128:
    cuda: "12.8"
    capabilities: ["7.5", "13.0"]
    oldest_by_torch: &with_volta {"0": "7.5", "2.8": "7.0", "2.11": "7.5"}
  cu129: {cuda: "12.9", capabilities: ["7.5", "13.0"], oldest_by_torch: *with_volta}
  cu130: {cuda: "13.0", capabilities: ["7.5", "13.0"]}
  cu132: {cuda: "13.2", capabilities: ["7.5", "13.0"]}
  cu134: {cuda: "13.4", capabilities: ["7.5", "13.0"]}

# PyPI's wheel names do not say which variant they are. Each entry holds from that torch on.
pypi_variants:
  "0": cu117
  "2.1": cu121
  "2.5": cu124
  "2.7": cu126
  "2.8": cu128
  "2.11": cu130
  "2.15": cu132
