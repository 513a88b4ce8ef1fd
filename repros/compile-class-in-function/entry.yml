schema: 1
title: Define the class outside the compiled function
kind: limit
explanation: >-
  Dynamo does not trace a `class` statement. It can use a class that already exists.
source: https://github.com/pytorch/pytorch/issues/128942
affected: ">=2.0"
signature:
  symptoms: [exception, graph_break]
  messages:
    - LOAD_BUILD_CLASS
    - __build_class__
