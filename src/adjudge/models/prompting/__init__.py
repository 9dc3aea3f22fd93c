"""From a question to a chat request, and from the reply to an answer."""
