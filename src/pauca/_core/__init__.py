"""What every model shares: input checks, array libraries, threads, summaries and messages."""
