"""One run of one Canary, and the files and formats around it."""
