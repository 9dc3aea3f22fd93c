"""Our judges for DeepEval's metrics. Its objects need no wrapper to run here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

from adjudge._internal.loop import in_thread, run_sync
from adjudge.compat.cases import check_version, our_text
from adjudge.errors import InputError, require
from adjudge.images import images_in
from adjudge.metrics._core.ledger import accounted
from adjudge.models.chat import ChatReply
from adjudge.models.fallback import FallbackModel
from adjudge.models.prompting.parse import read
from adjudge.models.prompting.render import render
from adjudge.models.wire import completion
from adjudge.questions import Answer, Write

require("deepeval", "deepeval")

from deepeval.models import DeepEvalBaseLLM  # noqa: E402
from deepeval.models.utils import EvaluationCost  # noqa: E402
from openai.types.chat import ChatCompletion  # noqa: E402
from pydantic import BaseModel  # noqa: E402


class _Rated(BaseModel):
    """What DeepEval reads from a raw reply when it has asked for a score in JSON."""

    score: float
    reason: str


class DeepEvalLLMWrapper(DeepEvalBaseLLM):  # type: ignore[no-untyped-call]
    """A judge for DeepEval's own metrics, with adjudge's retries, limits, fallbacks and cache.

    Calls run on adjudge's event loop, so connections outlive the loops that DeepEval makes.

    Args:
        lm_invoker: The judge: a model's name, or a judge object.
        fallback_lms: Judges to try, in order, when it fails.
        skip_multimodal_check: Send images without first checking that the judge sees them.
    """

    def __init__(
        self,
        lm_invoker: Any,
        fallback_lms: Iterable[Any] | None = None,
        skip_multimodal_check: bool = False,
    ) -> None:
        check_version()
        if isinstance(fallback_lms, str) or not isinstance(fallback_lms or (), Iterable):
            fallback_lms = [fallback_lms]
        self.lm_invoker, self.fallback_lms = lm_invoker, list(fallback_lms or ())
        self.chain = FallbackModel(
            lm_invoker, *self.fallback_lms, skip_multimodal_check=skip_multimodal_check
        )
        if why := self.chain.declines(None):
            raise InputError(f"DeepEval's metrics need an LLM. {why}")
        super().__init__(self.chain.get_model_name())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def load_model(self) -> Any:
        return self.chain

    def get_model_name(self) -> str:
        return self.chain.get_model_name()

    @property
    def winning_invoker(self) -> Any:
        """The judge that answered last."""
        return self.chain.winning_invoker

    def supports_multimodal(self) -> bool:
        return self.chain.supports_multimodal()

    async def resolve_multimodal_support(self) -> bool:
        """Whether a judge can see images, after a probe if that is not known."""
        return await in_thread(run_sync, self.chain.resolve_multimodal_support())

    def generate(self, prompt: Any, schema: type[BaseModel] | None = None) -> Any:
        """Text, or an instance of `schema`."""
        question = _question(prompt, schema)
        return run_sync(accounted(question, self.chain.answer(question))).value

    async def a_generate(self, prompt: Any, schema: type[BaseModel] | None = None) -> Any:
        return await in_thread(self.generate, prompt, schema)

    def generate_raw_response(
        self, prompt: Any, top_logprobs: int = 5, **ignored: Any
    ) -> tuple[Any, float | None]:
        """Return an OpenAI chat completion, with logprobs if the judge gives any, and its cost.

        Args:
            prompt: The prompt.
            top_logprobs: How many candidates to list for each token.
            ignored: No effect: settings such as the temperature belong to the judge.
        """
        question = _question(prompt, None)
        answer = run_sync(accounted(question, self._raw(question, top_logprobs)))
        usage = answer.usage
        cost = EvaluationCost(usage.cost, usage.input_tokens, usage.output_tokens)
        body = completion(answer.value)
        return ChatCompletion.construct(**body), None if usage.cost is None else cost

    async def a_generate_raw_response(
        self, prompt: Any, top_logprobs: int = 5, **ignored: Any
    ) -> tuple[Any, float | None]:
        """`generate_raw_response`, for async code."""
        return await in_thread(self.generate_raw_response, prompt, top_logprobs)

    async def _raw(self, question: Write, top_logprobs: int) -> Answer[ChatReply]:
        """A reply that DeepEval could not read is asked for again, and is never cached."""
        request = replace(render(question), top_logprobs=top_logprobs)
        if "JSON" in question.instructions and '"score"' in question.instructions:
            question = replace(question, schema=_Rated)
        _, reply = await self.chain.exchange(request, lambda reply: read(question, reply).value)
        return Answer(reply, reply.model, reply.usage, reply.notes)


def _question(prompt: Any, schema: type[BaseModel] | None) -> Write:
    text = our_text(prompt if isinstance(prompt, str) else "\n".join(map(str, prompt)))
    return Write(instructions=text, schema=schema, images=images_in([text]))
