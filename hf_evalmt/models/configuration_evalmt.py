"""The config of the translator with its evaluation module."""

import copy
from typing import Any

from transformers import AutoConfig
from transformers.configuration_utils import SubConfigSpec

from .checkpoint_format import FORMAT_VERSION, migrate_config, validate_config
from .pipeline_config import StandalonePipelineConfig


class EvalMTConfig(StandalonePipelineConfig):
    """The config of a Transformers encoder-decoder, and the settings of the evaluation module of Feng et al. (2020).

    `docs/method.md` defines the losses `L_t`, `L_e`, `L_c` and `L_KL`.

    Args:
        translator: The config of the encoder-decoder. The evaluator uses its hidden size.
        use_evaluator: False builds the translator alone.
        evaluator_layers: The number of layers of the past encoder and of the future encoder (paper: 6).
        evaluator_heads, evaluator_ffn_dim, evaluator_dropout: Hyperparameters of the evaluator's layers.
        evaluator_input_scale, evaluator_output_scale: Rescale the embeddings that the evaluator shares with a
            pretrained translator to the magnitude that newly initialized layers expect.
        tie_evaluator_output: Use the translator's output layer as the evaluator's, `W_e`.
        use_faithfulness: False removes the evaluator's attention to the source.
        guidance: `reward` for `L_c`; `kl` for `L_KL`; `soft` for `L_KL` at every position; `confident` for `L_KL`
            where the evaluator gives the reference a higher probability than the translator does; or `none`.
        evaluator_past: The preceding tokens that `L_e` is trained on: `predicted` or `reference`. The guidance uses
            the predicted ones in both cases. With `decoder`, the translator's decoder states replace them, and the
            evaluator learns only a correction from the following tokens.
        reward_of: The token whose evaluator probability weights `L_c`: `predicted` or `reference`.
        share_evaluator_encoders: Use one stack of layers as both past encoder and future encoder.
        evaluator_weight, guidance_weight: The weights of `L_e` and of the guidance term.
        label_smoothing: Applied to `L_t` and `L_e`.
        source_lang, target_lang: Language codes.
        source_prefix: Text that the translator expects before each source, such as T5's task prefix.
        known_characters: The characters of the training text and the backbone. `Translator` copies all others to the
            output unchanged.
        warm_started: Whether the translator was initialized from a pretrained model.
    """

    model_type = "evalmt"
    sub_configs_defaults = {"translator": SubConfigSpec(config_class=AutoConfig, model_type="m2m_100")}
    keys_to_ignore_at_inference = ["cache", "loss_terms", "encoder_last_hidden_state"]

    format_version: int = FORMAT_VERSION
    translator: Any = None
    use_evaluator: bool = True
    evaluator_layers: int = 1
    evaluator_heads: int = 4
    evaluator_ffn_dim: int = 256
    evaluator_dropout: float = 0.1
    evaluator_input_scale: float = 1.0
    evaluator_output_scale: float = 1.0
    tie_evaluator_output: bool = True
    use_faithfulness: bool = True
    guidance: str = "reward"
    evaluator_past: str = "predicted"
    reward_of: str = "predicted"
    share_evaluator_encoders: bool = True
    evaluator_weight: float = 1.0
    guidance_weight: float = 1.0
    label_smoothing: float = 0.1
    source_lang: str | None = None
    target_lang: str | None = None
    source_prefix: str = ""
    known_characters: str | None = None
    warm_started: bool = False
    is_encoder_decoder: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        validate_config(
            self,
            guidance=("reward", "kl", "soft", "confident", "none"),
            evaluator_past=("predicted", "reference", "decoder"),
            reward_of=("predicted", "reference"),
        )
        if self.evaluator_past == "decoder" and not self.tie_evaluator_output:
            raise ValueError("evaluator_past decoder needs tie_evaluator_output: it corrects the translator's logits")
        # The base class overwrites a sub-config's attention implementation, which must not affect a loaded model.
        self.translator = copy.deepcopy(self.translator)
        super().__post_init__(**kwargs)
        for name in ("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"):
            setattr(self, name, getattr(self.translator, name, None))

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        return super().from_dict(migrate_config(config_dict), **kwargs)

    @property
    def hidden_size(self) -> int:
        return self.translator.hidden_size

    @property
    def max_segment_tokens(self) -> int:
        """The maximum source or target length. Relative positions set no limit, but attention is quadratic."""
        return getattr(self.translator, "max_position_embeddings", 1024)
