"""What each route takes and gives, for validation and for the OpenAPI spec."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr

from adjudge.models.chat import Json
from adjudge.models.wire import ChatBody, SelfContained, StreamOptions, Strict, members

MAX_CASES = 1000
MAX_METRICS = 20
MAX_ITERS = 10
MAX_REPEATS = 10
MAX_POST = 100_000


def _allowed_on_server(definition: Json) -> Json:
    for key, value in members(definition):
        if key == "verbose_mode" and value:
            raise ValueError("`verbose_mode` would print on the server")
        if key == "repeats" and not isinstance(value, dict) and value not in range(MAX_REPEATS + 1):
            raise ValueError(f"`repeats` is a whole number, at most {MAX_REPEATS}")
    return definition


def has_options(metrics: Sequence[object]) -> bool:
    """Such a metric is built off the event loop: checking a pattern or schema can take seconds."""
    return any(isinstance(metric, dict) for metric in metrics)


Name = Annotated[str, Field(max_length=200)]
Metrics = Annotated[
    list[Name | Annotated[SelfContained, AfterValidator(_allowed_on_server)]],
    Field(
        max_length=MAX_METRICS,
        description='Names, `{"metric": name, ...options}`, or G-Eval definitions.',
    ),
]


class Caller(Strict):
    model: Name | None = Field(None, description="By default, the service's.")
    api_key: SecretStr | None = Field(None, description="Your own key for the model's provider.")
    checkthat_api_key: SecretStr | None = Field(None, description="The service's key.")


class Extras(Caller):
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    refine_claims: bool = False
    refine_model: Name | None = Field(None, description="Judges and rewrites. Default: `model`.")
    refine_threshold: float | None = Field(None, ge=0, le=1, description="Default: 0.5.")
    refine_max_iters: int = Field(3, ge=0, le=MAX_ITERS)
    refine_metrics: Metrics | None = None
    post_norm_eval_metrics: Metrics | None = None


class CompletionBody(Extras, ChatBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"messages": [{"role": "user", "content": "Hello"}]}]}
    )


class PostBody(Extras):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"user_query": "wow, they BANNED bikes in Oslo!!", "refine_claims": True}]
        }
    )

    user_query: str = Field(max_length=MAX_POST, description="The post.")


class CaseBody(BaseModel):
    """The fields of a test case, read as a row of a JSON file is."""

    model_config = ConfigDict(extra="allow")

    images: list[str] | None = Field(None, description="`data:` URLs. They follow the input.")


class EvaluateBody(Caller):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "test_cases": [{"input": "2 + 2?", "actual_output": "4", "reference": "Four"}],
                    "metrics": ["correctness"],
                }
            ]
        }
    )

    test_cases: list[CaseBody] = Field(min_length=1, max_length=MAX_CASES)
    metrics: Metrics = Field(min_length=1)
    skip_missing: bool = False


class HistoryEntry(BaseModel):
    claim_type: Literal["original", "refined", "final"]
    claim: str
    score: float | None
    feedback: str | None


class RefinementMetadata(BaseModel):
    metric_used: str
    threshold: float
    refinement_model: str
    refinement_history: list[HistoryEntry]
    success: bool
    error: str | None = Field(description="Why the loop broke off, if it did.")


class EvaluationReport(BaseModel):
    metrics_used: list[str]
    scores: dict[str, float | None]
    detailed_results: dict[str, Any]
    timestamp: str
    model_info: dict[str, str]


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[Json]
    usage: dict[str, int]
    refinement_metadata: RefinementMetadata | None = None
    evaluation_report: EvaluationReport | None = None


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Error(BaseModel):
    error: ErrorDetail
