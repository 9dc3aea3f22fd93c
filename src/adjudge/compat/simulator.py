"""`ConversationSimulator`, with DeepEval's arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from adjudge._internal.cases import as_case
from adjudge._internal.loop import call, run_sync
from adjudge.errors import InputError
from adjudge.metrics._core.checks import whole_number
from adjudge.metrics._core.ledger import accounted
from adjudge.models.spec import resolve_llm
from adjudge.questions import Check, Judge
from adjudge.runner.chatbot import as_task, named
from adjudge.runner.live import Reply
from adjudge.runner.schedule import in_order
from adjudge.runner.simulated_user import next_turn
from adjudge.runner.simulation import MAX_TURNS, converse
from adjudge.spans import Recording
from adjudge.test_case import ConversationalTestCase, Turn
from adjudge.usage import Usage


class Decision(NamedTuple):
    """What a stopping controller returns."""

    should_end: bool
    reason: str | None = None


def proceed() -> Decision:
    """Let the conversation go on."""
    return Decision(False)


def end(reason: str | None = None) -> Decision:
    """End the conversation.

    Args:
        reason: Why.
    """
    return Decision(True, reason)


@dataclass(eq=False)
class SimulationNode:
    """One state of a user whose turns you write.

    Args:
        action: Returns the user's turn, as text or a `Turn`. With `None`, the model writes it.
        terminal: End once the application has answered this turn.
        max_visits: End rather than speak from here more often than this.
        name: For your own use.
    """

    action: Callable[..., Any] | None
    terminal: bool = False
    max_visits: int | None = None
    name: str | None = None
    edges: list[tuple[SimulationNode, str]] = field(default_factory=list, init=False, repr=False)

    def add_node(self, child: SimulationNode, when: str) -> SimulationNode:
        """Add a state that can follow this one, and return it.

        Args:
            child: The next state.
            when: Describes the reply after which the user moves there.
        """
        self.edges.append((child, when))
        return child


def default_simulation_node(
    *, terminal: bool = False, max_visits: int | None = None, name: str = "default"
) -> SimulationNode:
    """Make a node whose turns the simulator's model writes.

    Args:
        terminal: End the conversation after this node's turn.
        max_visits: The most turns that it may write.
        name: Its name.
    """
    return SimulationNode(None, terminal, max_visits, name)


@dataclass
class ConversationSimulator:
    """Plays conversations with your chatbot, and returns them as test cases.

    Args:
        model_callback: The chatbot. It may take `input`, `turns` and `thread_id`.
        simulation_graph: The first node of a user whose turns you write.
        stopping_controller: Called before each user turn. It returns `end()` or `proceed()`, and
            replaces the model's own decision.
        simulator_model: The LLM that plays the user. By default, `ADJUDGE_MODEL`.
        max_concurrent: How many conversations are under way at once.
        async_mode: With `False`, one at a time.
        language: The user's. By default, the scenario's.
        controller: The older name of `stopping_controller`.
    """

    model_callback: Any
    simulation_graph: SimulationNode | None = None
    stopping_controller: Callable[..., Any] | None = None
    simulator_model: Any = None
    max_concurrent: int = 5
    async_mode: bool = True
    language: str | None = None
    controller: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if (task := as_task(self.model_callback)) is None:
            raise InputError("`model_callback` is your chatbot: a function, or a URL.")
        self._task = task
        self.stopping_controller = self.stopping_controller or self.controller
        self.simulated_conversations: list[ConversationalTestCase] = []
        """Of the last call. If it raised, those that had no error."""
        self.simulation_cost: float | None = 0.0

    def llm(self) -> Judge:
        """The model that plays the user. A graph of written turns and no edges needs none."""
        self.simulator_model = llm = resolve_llm(self.simulator_model)
        return llm

    def simulate(self, *args: Any, **kwargs: Any) -> list[ConversationalTestCase]:
        """`a_simulate`, from sync code."""
        return run_sync(self.a_simulate(*args, **kwargs))

    async def a_simulate(
        self,
        conversational_goldens: Iterable[Any],
        max_user_simulations: int = MAX_TURNS,
        on_simulation_complete: Callable[..., Any] | None = None,
        on_turn: Callable[..., Any] | None = None,
    ) -> list[ConversationalTestCase]:
        """Play each golden on from its turns. If one fails, the others finish and then it raises.

        Args:
            conversational_goldens: The scenarios.
            max_user_simulations: The most turns that are written for each user.
            on_simulation_complete: Given each finished conversation and its index.
            on_turn: Given the turns so far and the conversation's index, after each turn.
        """
        whole_number("max_user_simulations", max_user_simulations)
        goldens: list[Any] = list(map(as_case, conversational_goldens))
        if not all(isinstance(golden, ConversationalTestCase) for golden in goldens):
            raise InputError("`simulate` takes conversational goldens, each with a scenario.")
        if self.simulation_graph is None:
            await self.llm().prepare()

        async def play(index: int, golden: ConversationalTestCase) -> Reply:
            user = _User(self, golden, index, max_user_simulations, on_turn)
            start = replace(golden, turns=golden.turns[: len(golden.turns) - len(user.waiting)])
            reply = await converse(self._task, start, user.speak, Recording())
            if on_simulation_complete and not reply.error:
                await call(on_simulation_complete, reply.case, index)
            return reply

        replies: list[Any] = []
        width = whole_number("max_concurrent", self.max_concurrent) if self.async_mode else 1
        await in_order(goldens, play, replies.append, width=width)
        self.simulated_conversations = [reply.case for reply in replies if not reply.error]
        self.simulation_cost = sum((reply.user_usage for reply in replies), Usage()).cost
        for index, reply in enumerate(replies):
            if reply.error:
                reply.error.add_note(f"{reply.culprit} failed in conversation {index}.")
                raise reply.error
        return self.simulated_conversations


class _User:
    """The user of one conversation, and their place in the graph."""

    def __init__(
        self,
        simulator: ConversationSimulator,
        golden: ConversationalTestCase,
        index: int,
        most: int,
        on_turn: Callable[..., Any] | None,
    ) -> None:
        self.simulator, self.golden, self.index, self.most = simulator, golden, index, most
        self.on_turn = on_turn
        self.waiting = [turn for turn in golden.turns[-1:] if turn.role == "user"]
        """The golden's last turn, if it has yet to be answered."""
        self.node = simulator.simulation_graph or default_simulation_node()
        self.visits = Counter[SimulationNode]()
        self.answered = False

    async def speak(self, turns: list[Turn], thread_id: str) -> Turn | str:
        if self.answered and self.on_turn:
            await call(self.on_turn, list(turns), self.index)
        said = self.waiting.pop() if self.waiting else await self._next(list(turns), thread_id)
        if isinstance(said, Turn) and self.on_turn:
            await call(self.on_turn, [*turns, said], self.index)
        self.answered = True
        return said

    async def _next(self, turns: list[Turn], thread_id: str) -> Turn | str:
        simulator, spoken = self.simulator, self.visits.total()
        if spoken and self.node.terminal:
            return "end of script"
        if spoken >= self.most:
            return "turn limit"
        last = {turn.role: turn for turn in turns}
        state = {
            "simulator": simulator,
            "turns": turns,
            "golden": self.golden,
            "index": self.index,
            "thread_id": thread_id,
            "language": simulator.language or "English",
            "simulated_user_turns": spoken,
            "max_user_simulations": self.most,
            "last_user_turn": last.get("user"),
            "last_assistant_turn": last.get("assistant"),
        }
        if controller := simulator.stopping_controller:
            decision = await call(controller, **named(controller, state))
            if getattr(decision, "should_end", False):
                return decision.reason or "stopped"
        if spoken and self.node.edges:
            self.node = await self._follow(turns[-1].content)
        if self.node.max_visits is not None and self.visits[self.node] >= self.node.max_visits:
            return "end of script"
        self.visits[self.node] += 1
        if (action := self.node.action) is None:
            may_end = self.answered and not controller
            return await next_turn(
                simulator.llm(), self.golden, turns, may_end=may_end, language=simulator.language
            )
        said = await call(action, **named(action, state))
        if not isinstance(said, str) and getattr(said, "role", None) != "user":
            raise InputError("A node's action returns text, or a Turn with the role 'user'.")
        return Turn("user", said) if isinstance(said, str) else said

    async def _follow(self, reply: str) -> SimulationNode:
        """The node whose edge describes the reply, or else this one."""
        edges = {f"case_{number}": edge for number, edge in enumerate(self.node.edges, 1)}
        question = Check(
            instructions="The item is an assistant's reply. Choose the case that describes it.",
            items=[reply],
            verdicts={label: when for label, (_, when) in edges.items()} | {"none": "no case does"},
        )
        [verdict] = (await accounted(question, self.simulator.llm().answer(question))).value
        return edges[verdict.label][0] if verdict.label in edges else self.node
