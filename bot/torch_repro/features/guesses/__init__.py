"""Guesses a boundary, so that its bisection needs fewer builds."""
