"""One person's log: its events, the state that they add up to, and the rules. No I/O."""
