"""A chatbot, scored on a recorded conversation and on a simulated one."""

from deepeval import evaluate
from deepeval.dataset import ConversationalGolden, EvaluationDataset
from deepeval.metrics import (
    ConversationalDAGMetric,
    ConversationalGEval,
    ConversationCompletenessMetric,
    KnowledgeRetentionMetric,
    RoleAdherenceMetric,
    TurnRelevancyMetric,
)
from deepeval.metrics.conversational_dag import ConversationalBinaryJudgementNode
from deepeval.metrics.dag import DeepAcyclicGraph
from deepeval.simulator import ConversationSimulator
from deepeval.test_case import ConversationalTestCase, MultiTurnParams, Turn

chat = ConversationalTestCase(
    chatbot_role="A hotel's receptionist.",
    turns=[
        Turn(role="user", content="I am in room 12. Can I leave late?"),
        Turn(role="assistant", content="Yes, at two."),
        Turn(role="user", content="Please book that."),
        Turn(role="assistant", content="Room 12 is yours until two."),
    ],
)
said = [MultiTurnParams.ROLE, MultiTurnParams.CONTENT]
booked = ConversationalBinaryJudgementNode(
    criteria="Is the booking confirmed?", evaluation_params=said, turn_window=(2, 3)
)
booked.add_verdict(verdict=True, score=10)
booked.add_verdict(verdict=False, score=0)
metrics = [
    TurnRelevancyMetric(),
    KnowledgeRetentionMetric(),
    RoleAdherenceMetric(),
    ConversationCompletenessMetric(),
    ConversationalGEval(name="Courtesy", criteria="It is courteous.", evaluation_params=said),
    ConversationalDAGMetric(name="Booking", dag=DeepAcyclicGraph(root_nodes=[booked])),
]
runs = [evaluate(test_cases=[chat], metrics=metrics)]


async def model_callback(input, turns, thread_id):
    return Turn(role="assistant", content=f"Noted, after {len(turns)} turns.")


golden = ConversationalGolden(scenario="A guest wants to leave late.", expected_outcome="Booked.")
dataset = EvaluationDataset(goldens=[golden])
simulator = ConversationSimulator(model_callback=model_callback)
played = simulator.simulate(conversational_goldens=dataset.goldens, max_user_simulations=2)
assert played[0].turns[-1].content.startswith("Noted")
runs.append(evaluate(test_cases=played, metrics=[TurnRelevancyMetric()]))
