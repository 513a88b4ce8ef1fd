"""Names the packages that carry a change between two whole environments."""
