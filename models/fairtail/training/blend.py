from fairtail.training.als import fit_als, rule_of_thumb
from fairtail.training.gains import Gains
from fairtail.training.neighbours import fit_neighbours
from fairtail.training.task import Fit, Task


def fit(task: Task) -> Fit:
    likes = task.train.likes
    embeddings = fit_als(likes, 32, *rule_of_thumb(likes), 4, task.settings.seed)
    neighbours = fit_neighbours(task.train, 100, 6)
    return Gains(2.5, 1.8, 0.0, -0.1).blend(embeddings, neighbours, task.train)
