# The first torch whose torch.compile accepts each Python, where that is later than its first wheel.
compile_since:
  "3.11": "2.1"
  "3.12": "2.4"
  "3.13": "2.6"
  "3.14": "2.10"
