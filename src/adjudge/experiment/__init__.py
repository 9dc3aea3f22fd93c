"""Run every combination of prompts and models, or of a task's parameters, and rank them."""

from adjudge.experiment.estimate import estimate_experiment
from adjudge.experiment.matrix import Matrix
from adjudge.experiment.prompts import Prompt
from adjudge.experiment.run import Experiment, run_experiment

__all__ = ["Experiment", "Matrix", "Prompt", "estimate_experiment", "run_experiment"]
