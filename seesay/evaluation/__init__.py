"""`seesay eval`: a model's figures on a data set, through the code that answers users."""

from seesay.evaluation.tasks import TASKS, evaluate

__all__ = ["TASKS", "evaluate"]
