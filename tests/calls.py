"""What the tests of the provider layer share."""

from adjudge.models.chat import ChatRequest, Message
from adjudge.questions import Rate

KEY = "sk-test-0123456789abcdef"


def ask(text="Hello", **settings):
    return ChatRequest(messages=[Message("user", text)], **settings)


def rating(text="The shop opens at 9."):
    return Rate(instructions="Is it clear?", steps=["Read it."], material={"actual_output": text})


def score(points):
    return {"reason": "It is clear.", "score": points}
