"""`adjudge monitor`: receive traces, queue them on disk, and score them into the run store."""
