"""What real servers do to the format: HTTP, streams, odd chunks, refusals. `chat.py` uses it."""
