"""What the tests of the provider layer share."""

import json

from adjudge.models.chat import ChatRequest, Message
from adjudge.questions import Rate

KEY = "sk-test-0123456789abcdef"


def ask(text="Hello", **settings):
    return ChatRequest(messages=[Message("user", text)], **settings)


def rating(text="The shop opens at 9."):
    return Rate(instructions="Is it clear?", steps=["Read it."], material={"actual_output": text})


def relayed(error):
    """A provider's error as OpenRouter passes it on."""
    metadata = {"raw": json.dumps({"error": error}), "provider_name": "Acme"}
    return {"message": "Provider returned error", "code": 400, "metadata": metadata}


def score(points):
    return {"reason": "It is clear.", "score": points}
