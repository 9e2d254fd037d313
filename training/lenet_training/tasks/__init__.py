"""What a network is trained to do. The recipe's preprocessing says which, and nothing else asks again."""

from lenet.model.preprocessing import CHARACTER_THUMBNAIL, FIELD, LINE, LINE_THUMBNAIL
from lenet_training.recipe import Recipe
from lenet_training.tasks.base import Batch, Reading, Task, Verdicts
from lenet_training.tasks.classification import Classification
from lenet_training.tasks.segmentation import Segmentation
from lenet_training.tasks.transcription import Transcription

__all__ = ["Batch", "Classification", "Reading", "Task", "Verdicts", "task_of"]

_TASKS: dict[str, type[Task]] = {
    LINE: Transcription,
    FIELD: Transcription,
    CHARACTER_THUMBNAIL: Segmentation,
    LINE_THUMBNAIL: Segmentation,
}


def task_of(recipe: Recipe) -> Task:
    return _TASKS.get(recipe.preprocessing, Classification)(recipe)
