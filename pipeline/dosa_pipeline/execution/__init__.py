"""Running fits: one of them, a trial run of users' code, and the sweep."""
