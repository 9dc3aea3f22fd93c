import time
from email.utils import formatdate

import pytest
from calls import KEY, ask, relayed
from hypothesis import given
from hypothesis import strategies as st
from standin import Response

from adjudge.errors import JudgeError
from adjudge.models import (
    AnthropicModel,
    GeminiModel,
    GrokModel,
    GroqModel,
    OpenAIModel,
    OpenRouterModel,
)
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    RejectedError,
    ThrottledError,
    TooLongError,
    TransientError,
)
from adjudge.models.providers.failures import Failure


def quota(name):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": "36s"}]
    message = "You exceeded your current quota, please check your plan and billing details."
    return {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}


DEPLETED = "Your prepayment credits are depleted. Please go to AI Studio to manage your project."
RETIRED = "The model `llama3-70b-8192` has been decommissioned and is no longer supported."

CASES = [
    (OpenAIModel, 429, {"code": "rate_limit_exceeded"}, ThrottledError),
    (OpenAIModel, 429, {"type": "insufficient_quota"}, AccessError),
    (OpenAIModel, 429, {"code": "project_spend_limit_exceeded"}, AccessError),
    (OpenAIModel, 429, "Request too large for gpt on tokens per min", TooLongError),
    (OpenAIModel, 429, "Rate limit reached on tokens per day (TPD)", AccessError),
    (OpenAIModel, 403, "Your team has used all available credits", AccessError),
    (OpenAIModel, 400, {"code": "content_filter"}, RejectedError),
    (OpenAIModel, 400, {"code": "context_length_exceeded"}, TooLongError),
    (OpenAIModel, 400, {"code": "json_validate_failed"}, BadReplyError),
    (OpenAIModel, 404, {"code": "model_not_found"}, AccessError),
    (OpenAIModel, 413, {"code": "rate_limit_exceeded"}, TooLongError),
    (OpenAIModel, 500, {"type": "exceed_context_size_error"}, TooLongError),
    (OpenAIModel, 408, "Timeout", TransientError),
    (OpenAIModel, 200, {"code": 429, "message": "Slow down"}, ThrottledError),
    (OpenRouterModel, 402, "Insufficient credits", AccessError),
    (OpenRouterModel, 403, "Your input was flagged by moderation", RejectedError),
    (AnthropicModel, 429, {"type": "rate_limit_error"}, ThrottledError),
    (AnthropicModel, 529, {"type": "overloaded_error"}, TransientError),
    (AnthropicModel, 429, {"details": {"error_code": "enforced_spend_limit_reached"}}, AccessError),
    (AnthropicModel, 400, "Your credit balance is too low", AccessError),
    (AnthropicModel, 400, "prompt is too long", TooLongError),
    (GeminiModel, 429, quota("GenerateRequestsPerMinutePerProject"), ThrottledError),
    (GeminiModel, 429, quota("GenerateRequestsPerDayPerProject"), AccessError),
    (GeminiModel, 400, {"details": [{"reason": "API_KEY_INVALID"}]}, AccessError),
    (
        GeminiModel,
        429,
        {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": DEPLETED},
        AccessError,
    ),
    (OpenRouterModel, 400, {"message": "acme/x is not a valid model ID", "code": 400}, AccessError),
    (GrokModel, 400, "Model not found: grok-9", AccessError),
    (GroqModel, 400, {"message": RETIRED, "code": "model_decommissioned"}, AccessError),
    (OpenAIModel, 400, {"message": "Invalid model: x", "type": "invalid_model"}, AccessError),
    (OpenAIModel, 400, "Model Not Exist", AccessError),
    (OpenAIModel, 400, "/chat/completions: Invalid model name passed in model=x.", AccessError),
    (OpenRouterModel, 400, relayed({"message": "prompt is too long: 9 > 8"}), TooLongError),
    (OpenRouterModel, 429, relayed({"code": "rate_limit_exceeded"}), ThrottledError),
]


@pytest.mark.parametrize(("provider", "status", "error", "kind"), CASES)
async def test_errors_are_sorted_by_what_to_do(standin, provider, status, error, kind):
    standin.script(Response(status=status, error=error))
    retries = 3 if issubclass(kind, AccessError | RejectedError) else 0
    with pytest.raises(JudgeError) as raised:
        await provider("judge", KEY, standin.base_url, max_retries=retries).chat(ask())
    assert (type(raised.value), len(standin.requests)) == (kind, 1)


def test_a_delay_is_read_in_every_spelling():
    def delay(headers, error=None):
        return Failure(429, {"error": error}, headers).retry_after

    assert delay({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert delay({"retry-after": "2"}) == 2
    assert 50 < delay({"retry-after": formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert delay({}, quota("PerMinute")) == 36
    assert [delay({"retry-after": odd}) for odd in ("soon", "nan", "-1")] == [None, None, 0]


def test_every_envelope_gives_its_message():
    bodies = [{"error": {"message": "No"}}, {"code": "x", "error": "No"}, {"detail": "No"}, "No"]
    assert {Failure(400, body).message for body in bodies} == {"No"}


names = st.sampled_from(["error", "message", "detail", "code", "details", "param"])
bodies = st.recursive(
    st.none() | st.integers() | st.text(), lambda v: st.lists(v) | st.dictionaries(names, v)
)


@given(bodies, st.text())
def test_any_body_can_be_read(body, header):
    failure = Failure(400, body, {"retry-after": header})
    assert len(failure.message) <= 600
    assert (failure.retry_after or 0) >= 0
