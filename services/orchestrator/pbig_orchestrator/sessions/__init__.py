"""Sessions: the events of their logs, the state that those add up to, and the rules."""
