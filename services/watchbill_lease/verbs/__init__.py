"""The commands for people, which also make up the kubectl plugin."""
