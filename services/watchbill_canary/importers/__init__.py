"""Translates the files of other monitors into Canaries."""
