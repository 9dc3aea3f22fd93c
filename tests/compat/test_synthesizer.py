import pytest

from adjudge import InputError, JudgeError
from adjudge.dataset import ConversationalGolden, Golden, load_cases
from adjudge.models import ScriptedModel
from adjudge.synthesizer import Evolution, Synthesizer
from adjudge.synthesizer.config import ContextConstructionConfig, EvolutionConfig, StylingConfig


def pairs(*questions):
    return {"pairs": [{"question": question, "answer": "At nine."} for question in questions]}


def test_documents_give_goldens_that_are_saved_with_their_source(tmp_path):
    (file := tmp_path / "a.md").write_text(
        "# A\nThe shop opens at nine.\n# B\nIt shuts at five sharp."
    )
    model = ScriptedModel(pairs("When?"), "supported")
    synthesizer = Synthesizer(
        model,
        styling_config=StylingConfig(input_format="Terse Dutch"),
        evolution_config=EvolutionConfig(evolutions={Evolution.COMPARATIVE: 1}),
    )
    [golden] = synthesizer.generate_goldens_from_docs(
        document_paths=[str(file)],
        context_construction_config=ContextConstructionConfig(max_contexts_per_document=1),
    )
    assert (type(golden), golden.input, golden.source_file) == (Golden, "When?", str(file))
    assert "Terse Dutch" in model.prompts[0] and "compare two" in model.prompts[0]
    assert load_cases(synthesizer.save_as("json", tmp_path))[0].expected_output == "At nine."
    assert list(synthesizer.to_pandas()["input"]) == ["When?"]


async def test_contexts_give_scenarios():
    scenario = {"scenario": "Early.", "user_description": "Keen", "expected_outcome": "Nine."}
    synthesizer = Synthesizer(ScriptedModel({"scenarios": [scenario]}, "yes"))
    [golden] = await synthesizer.a_generate_conversational_goldens_from_contexts(
        contexts=[["It opens at nine.", "It shuts at five."]], include_expected_outcome=False
    )
    assert (type(golden), golden.scenario) == (ConversationalGolden, "Early.")
    assert (len(golden.context), golden.expected_outcome) == (2, None)


def test_from_scratch_asks_until_it_has_enough_or_nothing_is_new():
    style = StylingConfig(task="A shop's bot")
    model = ScriptedModel(pairs("a", "b"), pairs("b", "c"), pairs("c"))
    goldens = Synthesizer(model, styling_config=style).generate_goldens_from_scratch(num_goldens=5)
    assert [(g.input, g.expected_output) for g in goldens] == [(text, None) for text in "abc"]
    assert len(model.prompts) == 3
    with pytest.raises(InputError, match="styling"):
        Synthesizer(model).generate_goldens_from_scratch(1)


def test_goldens_give_others_and_not_themselves():
    made = Synthesizer(ScriptedModel(pairs("When?", "Where?"))).generate_goldens_from_goldens(
        [Golden("when")]
    )
    assert [golden.input for golden in made] == ["Where?"]


def test_a_failure_is_raised_and_the_rest_is_kept():
    synthesizer = Synthesizer(ScriptedModel(OSError(), pairs("When?"), "supported"), False)
    with pytest.raises(JudgeError):
        synthesizer.generate_goldens_from_contexts([["One."], ["It opens at nine."]])
    assert len(synthesizer.synthetic_goldens) == 1
