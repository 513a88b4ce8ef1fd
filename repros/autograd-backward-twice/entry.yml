schema: 1
title: Detach what one step hands to the next
kind: pitfall
explanation: >-
  `backward()` frees the graph, and a tensor kept from an earlier step still leads into it. Detach
  that tensor; pass `retain_graph=True` only if both passes really need the same graph.
affected: ">=2.0"
signature:
  messages:
    - Trying to backward through the graph a second time
