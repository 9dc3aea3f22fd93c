"""`adjudge view`: stored runs in a browser."""
