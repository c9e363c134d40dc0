"""From settings to the fits that they want, each with its key."""
