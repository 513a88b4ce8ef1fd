"""Says why compiled code gives other values than eager mode."""
