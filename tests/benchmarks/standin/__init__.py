"""Enough of AWS, in memory and on loopback, to time the real functions. It checks no signature."""
