"""What outlives the process: results, their roll-ups, the state of each check, and trees."""
