"""The fase3d backend. Beyond the shared answers it captions every object that it can propose."""

from ground3d_ros.backends.open_vocab.networks import load_networks
from ground3d_ros.backends.point_language.backend import PointLanguageBackend, open_checkpoint
from ground3d_ros.backends.point_language.reading import Reading
from ground3d_ros.backends.protocol import Grounding, Query
from ground3d_ros.language.plan import Intent
from ground3d_ros.models.checkpoints import SHIPPED, Checkpoint
from ground3d_ros.models.fase3d.graph import proposals, vote_graph
from ground3d_ros.models.point_language.chat import Turn, without_tags
from ground3d_ros.settings import Settings

CAPTION_QUESTION = "Describe this object."


class Fase3dBackend(PointLanguageBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(_checkpoint(settings), settings)

    def _answer(self, reading: Reading, query: Query) -> Grounding:
        is_of_scene = query.plan and query.plan.intent is Intent.DESCRIBE and not (query.plan.targets or query.point)
        if is_of_scene and self._speaker.network.takes_places:
            return _dense_captions(reading)
        return super()._answer(reading, query)


def fetch(settings: Settings) -> None:
    checkpoint = _checkpoint(settings)
    checkpoint.language_folder()
    if checkpoint.design.hint_width:
        load_networks(settings)


def _checkpoint(settings: Settings) -> Checkpoint:
    return open_checkpoint(settings.checkpoint or SHIPPED, "fase3d", settings)


def _dense_captions(reading: Reading) -> Grounding:
    """Each proposal is captioned from its box's centre, and is as sure as its caption is likely."""
    (region,) = reading.survey.regions(1)
    cloud, picks = region.cloud, []
    clusters = proposals(vote_graph(cloud))
    for cluster in range(clusters.max() + 1):
        mask = clusters == cluster
        x, y, z = cloud.take(mask[cloud.superpoints]).bounds.mean(axis=0)
        reply = reading.ask(region, [Turn(CAPTION_QUESTION, place=(x, y, z))])
        picks.append(reading.candidate(region, mask, without_tags(reply.text), reply.likelihood))
    picks.sort(key=lambda pick: -pick.confidence)
    words = " ".join(dict.fromkeys(pick.label for pick in picks))
    return Grounding(picks=picks, words=words, caveat=reading.caveat([region]))
