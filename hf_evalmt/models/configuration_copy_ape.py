"""The config of the post-editor."""

from typing import Any

from .checkpoint_format import FORMAT_VERSION, migrate_config, validate_config
from .pipeline_config import StandalonePipelineConfig

# The fields in which the paper's model differs from the config's defaults.
PAPER_FORM: dict[str, Any] = {
    "use_alignment_prior": False,
    "predictor_input": "embeddings",
    "scores_in_encoder": True,
    "learn_score_strength": False,
    "gate_bias": 0.0,
    "predictor_weight": 0.9,
    "copy_weight": 1.0,
    "label_smoothing": 0.1,
}
# A pretrained decoder already copies well, so the copy gate starts near 0.
_PRETRAINED_DECODER_DEFAULTS = {"use_alignment_prior": False, "gate_bias": -4.0}
_MAX_PREDICTOR_LAYERS = 3


class CopyAPEConfig(StandalonePipelineConfig):
    """The settings of the copy model of Huang et al. (2019). The defaults suit training from scratch.

    `CopyAPEConfig.for_new_model(paper_form=True)` gives the paper's settings.

    Args:
        norm_type: `layer` or `rms`.
        norm_first: True for pre-norm layers; False for the post-norm layers of the paper.
        position_type: `sinusoidal` (positions restart at the `mt`), `relative` (as in T5), or `learned` (positions
            continue through the `mt`).
        scale_attention, use_bias, gated_ffn, embedding_scale, embedding_norm, output_scale, output_bias: Architecture
            options in which the pretrained model families differ.
        max_segment_tokens: The maximum length of a `src`, `mt` or `pe`, including its EOS token.
        interactive: False masks attention between `src` and `mt`.
        separate_encoders: Encode the `mt` with a second encoder: the multi-source baseline.
        use_predictor, use_copynet: False removes that module, as in the paper's ablations.
        use_alignment_prior: Bias the decoder's and CopyNet's attention toward the `mt` position that continues the
            most recent output tokens.
        predictor_input: With `embeddings`, the Predictor has its own encoder, as in the paper. With `encoder`, it reads
            the main encoder's output, so the copy scores cannot scale that encoder's attention. The default is
            `embeddings` if `scores_in_encoder` is set, and otherwise `encoder`.
        predictor_layers: By default 0 with `predictor_input="encoder"`; otherwise half of `encoder_layers`, at most 3.
        detach_predictor: Stop the gradient at the Predictor's input.
        scores_in_encoder, scores_in_decoder, scores_in_copynet: Whether the copy scores scale that module's attention.
        learn_score_strength: Scale attention by `1 - t (1 - s)` instead of by the copy score `s`, with a learned `t`
            that starts at 0.
        gate_bias: The initial bias of the copy gate.
        predictor_weight, copy_weight: The loss weights alpha and lambda of the paper.
        label_smoothing: Applied to `L_ape`.
        source_lang, target_lang: Language codes.
        hint_scale: Multiplies the hint embeddings, so that their effective learning rate does not depend on the
            magnitude of the token embeddings. None for a model that was trained without hints.
        aligns_words: Whether the encoder's states gave usable word alignments between `src` and `mt` on the dev set.
        calibration: Regression coefficients fitted on the dev set, with which `PostEditor` scores `edits` and `words`
            and predicts the TER (`effort`).
        training_coverage: A Bloom filter of the training data's words and word replacements, outside which
            `PostEditor` abstains.
        tag_threshold: A word with a lower score is tagged BAD.
        known_characters: The characters of the training text and the backbone. `PostEditor` never edits any others.
        warm_started: Whether the model was initialized from a pretrained backbone.
    """

    model_type = "copy_ape"
    keys_to_ignore_at_inference = ["cache", "loss_terms", "copy_scores", "encoder_last_hidden_state"]

    format_version: int = FORMAT_VERSION
    vocab_size: int = 8000
    hidden_size: int = 512
    num_attention_heads: int = 8
    head_dim: int = 64
    ffn_dim: int = 2048
    encoder_layers: int = 6
    decoder_layers: int = 6
    predictor_layers: int | None = None
    dropout: float = 0.1
    activation: str = "relu"
    gated_ffn: bool = False
    use_bias: bool = True
    scale_attention: bool = True
    norm_type: str = "layer"
    norm_first: bool = True
    norm_eps: float = 1e-5
    position_type: str = "sinusoidal"
    relative_buckets: int = 32
    relative_max_distance: int = 128
    embedding_scale: float | None = None
    embedding_norm: bool = False
    output_scale: float = 1.0
    output_bias: bool = False
    max_segment_tokens: int = 1024

    interactive: bool = True
    separate_encoders: bool = False
    use_predictor: bool = True
    use_copynet: bool = True
    use_alignment_prior: bool = True
    predictor_input: str | None = None
    detach_predictor: bool = False
    scores_in_encoder: bool = False
    scores_in_decoder: bool = True
    scores_in_copynet: bool = True
    learn_score_strength: bool = True
    gate_bias: float = 2.0
    predictor_weight: float = 0.2
    copy_weight: float = 0.1
    label_smoothing: float = 0.0

    source_lang: str | None = None
    target_lang: str | None = None
    hint_scale: float | None = None
    aligns_words: bool = False
    calibration: dict[str, dict[str, float]] | None = None
    training_coverage: dict[str, Any] | None = None
    tag_threshold: float = 0.5
    known_characters: str | None = None
    warm_started: bool = False
    pad_token_id: int = 1
    eos_token_id: int = 2
    decoder_start_token_id: int = 2
    tie_word_embeddings: bool = True
    is_encoder_decoder: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        if self.predictor_input is None:
            self.predictor_input = "embeddings" if self.scores_in_encoder else "encoder"
        if self.predictor_layers is None:
            if self.predictor_input == "embeddings":
                self.predictor_layers = min(_MAX_PREDICTOR_LAYERS, (self.encoder_layers + 1) // 2)
            else:
                self.predictor_layers = 0
        validate_config(
            self,
            norm_type=("layer", "rms"),
            position_type=("sinusoidal", "relative", "learned"),
            predictor_input=("embeddings", "encoder"),
        )
        if self.use_predictor and self.predictor_input == "encoder" and self.scores_in_encoder:
            raise ValueError("scores_in_encoder needs predictor_input='embeddings': the encoder reads the scores")
        if self.separate_encoders and self.interactive:
            raise ValueError("separate_encoders needs interactive=false")
        if self.embedding_scale is None:
            self.embedding_scale = self.hidden_size**0.5
        super().__post_init__(**kwargs)

    @classmethod
    def for_new_model(
        cls, paper_form: bool = False, pretrained_decoder: bool = False, **settings: Any
    ) -> "CopyAPEConfig":
        """Create the config of a model that is yet to be trained.

        Args:
            paper_form: Use the paper's settings as defaults. This takes precedence over `pretrained_decoder`.
            pretrained_decoder: Use the defaults for a decoder that is initialized from a pretrained decoder.
            settings: Config fields, which override the defaults.

        Returns:
            The config.
        """
        if paper_form:
            return cls(**(PAPER_FORM | settings))
        if pretrained_decoder:
            return cls(**(_PRETRAINED_DECODER_DEFAULTS | settings))
        return cls(**settings)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        return super().from_dict(migrate_config(config_dict), **kwargs)
