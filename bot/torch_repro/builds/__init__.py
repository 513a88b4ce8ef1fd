"""Lists torch builds and installs them into the store."""
