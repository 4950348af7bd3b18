"""Background work. The domain row is the record; the queue carries only wake-ups."""
