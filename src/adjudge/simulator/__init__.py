"""DeepEval's import path."""

from adjudge.compat.simulator import ConversationSimulator, SimulationNode, default_simulation_node

__all__ = ["ConversationSimulator", "SimulationNode", "default_simulation_node"]
