"""Runs Hookweir on either back end, and plays the world around it, all on loopback."""
