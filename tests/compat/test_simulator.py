import pytest

from adjudge.dataset import ConversationalGolden, EvaluationDataset, Persona
from adjudge.models import ScriptedModel
from adjudge.simulator import ConversationSimulator, SimulationNode, default_simulation_node
from adjudge.simulator.controller import end, proceed
from adjudge.test_case import Turn

DONE = {"status": "goal_met", "message": ""}


async def callback(input: str, turns: list[Turn], thread_id: str) -> Turn:
    return Turn(role="assistant", content=f"{input}{len(turns)}", retrieval_context=["doc"])


def said(case):
    return [turn.content for turn in case.turns]


def test_it_goes_on_from_a_goldens_turns_and_reports_each_turn():
    history = [Turn("user", "a"), Turn("assistant", "kept"), Turn("user", "b")]
    golden = ConversationalGolden(
        scenario="Late.", turns=history, persona=Persona(characteristics="Hurried"), name="late"
    )
    model = ScriptedModel({"status": "continue", "message": "c"}, DONE)
    seen, finished = [], []
    [case] = ConversationSimulator(callback, simulator_model=model, language="Dutch").simulate(
        conversational_goldens=[golden],
        on_turn=lambda turns, index: seen.append(len(turns)),
        on_simulation_complete=lambda case, index: finished.append(index),
    )
    assert said(case) == ["a", "kept", "b", "b3", "c", "c5"]
    assert (case.name, case.turns[-1].retrieval_context) == ("late", ["doc"])
    assert (seen, finished) == ([3, 4, 5, 6], [0])
    assert "Hurried" in model.prompts[0] and "Dutch" in model.prompts[0]


def test_a_controller_replaces_the_models_decision():
    def controller(last_assistant_turn):
        return (
            end("enough")
            if last_assistant_turn and "3" in last_assistant_turn.content
            else proceed()
        )

    simulator = ConversationSimulator(
        callback, stopping_controller=controller, simulator_model=ScriptedModel({"message": "a"})
    )
    [case] = simulator.simulate([ConversationalGolden(scenario="Late.")])
    assert (said(case), case.metadata["ended_by"]) == (["a", "a1", "a", "a3"], "enough")


def test_a_graph_follows_the_edge_that_the_model_picks():
    root = SimulationNode(action=lambda: "ask")
    root.add_node(SimulationNode(action=lambda: "thanks", terminal=True), when="It agreed")
    root.add_node(default_simulation_node(terminal=True), when="It refused")
    model = ScriptedModel("none", "case_2", {"status": "continue", "message": "why"})
    simulator = ConversationSimulator(callback, simulation_graph=root, simulator_model=model)
    [case] = simulator.simulate([ConversationalGolden(scenario="Late.")])
    assert said(case)[::2] == ["ask", "ask", "why"]


def test_a_failure_is_raised_once_the_others_have_finished():
    root = SimulationNode(action=lambda golden: golden.scenario, max_visits=2)
    simulator = ConversationSimulator(lambda input: str(1 / int(input)), simulation_graph=root)
    with pytest.raises(ZeroDivisionError):
        simulator.simulate([ConversationalGolden(scenario=text) for text in "01"])
    assert list(map(said, simulator.simulated_conversations)) == [["1", "1.0", "1", "1.0"]]


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_deepevals_own_golden_and_turn_are_taken(tmp_path):
    from deepeval.dataset import ConversationalGolden as Theirs
    from deepeval.test_case import Turn as TheirTurn

    simulator = ConversationSimulator(
        lambda input: TheirTurn(role="assistant", content="Yes."),
        simulator_model=ScriptedModel({"message": "Hi"}, DONE),
    )
    [case] = simulator.simulate([Theirs(scenario="Late.", user_description="Hurried")])
    assert (said(case), case.user_description) == (["Hi", "Yes."], "Hurried")


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_a_dataset_saves_and_loads_conversational_goldens(tmp_path, kind):
    path = EvaluationDataset([ConversationalGolden(scenario="Late.")]).save_as(kind, tmp_path)
    dataset = EvaluationDataset()
    dataset.add_goldens_from_csv_file(path, scenario_col_name="scenario")
    [golden] = dataset.goldens
    assert (type(golden), golden.scenario) == (ConversationalGolden, "Late.")
