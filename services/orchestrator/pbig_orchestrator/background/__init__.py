"""Work that every replica does on timers. A repeat of any of it is harmless."""
