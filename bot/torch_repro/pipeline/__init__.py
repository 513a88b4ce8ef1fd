"""The application: a Report in, a Finding out. It prints nothing."""
