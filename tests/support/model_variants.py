"""The post-editor with the paper's settings, and the settings of each variant of it."""

from hf_evalmt.models.configuration_copy_ape import PAPER_FORM
from tests.support.model_factories import create_post_editor

WARM_START_SETTINGS = {"predictor_input": "encoder", "scores_in_encoder": False, "learn_score_strength": True}
POST_EDITOR_VARIANTS = [
    {},
    {"norm_first": False},
    {"position_type": "relative", "norm_type": "rms", "gated_ffn": True, **WARM_START_SETTINGS},
    {"use_copynet": False},
    {"use_predictor": False},
    {"interactive": False},
    {"use_copynet": False, "scores_in_decoder": False, **WARM_START_SETTINGS},
    {"use_alignment_prior": True},
    {"interactive": False, "separate_encoders": True, "use_predictor": False},
    {"position_type": "learned", "embedding_norm": True, "output_bias": True, "max_segment_tokens": 16},
]


def create_paper_post_editor(**settings):
    return create_post_editor(**(PAPER_FORM | settings))
