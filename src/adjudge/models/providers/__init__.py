"""One file a provider, with its wire format and its errors, on top of what they share."""
