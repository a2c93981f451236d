"""The model card of a training run. It names corpora and backbones, but contains no local path or training text."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import transformers
from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__
from ..engines.protocols import NEVER_EDIT
from ..languages import get_iso_639_code
from ..models import CopyAPEConfig

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel, Seq2SeqTrainingArguments

_LIBRARY_TAG = "hf_evalmt"
_TRAINING_ARGUMENT_NAMES = (
    "num_train_epochs learning_rate relative_learning_rate max_tokens gradient_accumulation_steps warmup_steps "
    "weight_decay phase_switch muon objective average_checkpoints seed bf16 fp16"
)
_POST_EDITOR_CONFIG_NAMES = (
    "vocab_size ffn_dim encoder_layers decoder_layers dropout label_smoothing use_predictor use_copynet "
    "use_alignment_prior predictor_input predictor_layers "
    "scores_in_encoder scores_in_decoder scores_in_copynet predictor_weight copy_weight"
)
_TRANSLATOR_CONFIG_NAMES = (
    "label_smoothing use_evaluator evaluator_layers share_evaluator_encoders use_faithfulness guidance guidance_weight "
    "evaluator_past reward_of"
)
_CONSERVATIVENESS_NAMES = {None: "off", NEVER_EDIT: "infinite"}


@dataclass
class RunSummary:
    """The facts of a run that the model card reports and the model's config does not contain."""

    backbone: str | None = None
    train_name: str = "unnamed"
    dev_name: str = "unnamed"
    synthetic_name: str | None = None
    is_distilled: bool = False  # whether `backbone` is the teacher
    scores: dict[str, float] = field(default_factory=dict)  # of the final model on dev
    unedited_scores: dict[str, float] = field(default_factory=dict)  # of the mt on dev
    start_scores: dict[str, float] = field(default_factory=dict)  # before training
    rejected_scores: dict[str, float] = field(default_factory=dict)  # of the trained weights, if the initial ones won
    sampled_row_count: int | None = None  # set if `scores` are of a sample of dev
    review_threshold: dict[str, float] = field(default_factory=dict)  # the `skipping_review` result of calibration
    signatures: dict[str, str] = field(default_factory=dict)  # sacreBLEU's, by metric


def get_public_name(name: str) -> str:
    """Return the last component of the path `name`, without characters that are special in Markdown."""
    return re.sub(r"[^\w.@:+-]", "_", Path(name).name)


def _get_hub_dataset_id(corpus_name: str) -> str | None:
    """Return `owner/name` if `corpus_name` has the form `owner/name[:config]@split` and is not a local path."""
    dataset_id = re.split("[:@]", corpus_name)[0]
    is_on_hub = "@" in corpus_name and dataset_id.count("/") == 1 and not Path(dataset_id).parent.exists()
    return dataset_id if is_on_hub else None


@cache
def _read_backbone_license(backbone: str) -> str | None:
    """Return the licence in the card of a local or Hub model; for a model of ours, that of its own backbone."""
    card_location = Path(backbone, "README.md") if Path(backbone).is_dir() else backbone
    try:
        metadata = ModelCard.load(card_location, ignore_metadata_errors=True).data
    except (OSError, ValueError):  # no card, or no network
        return None
    license_name = metadata.get("license") or metadata.get("base_model_license")
    return get_public_name(str(license_name)) if license_name else None


def _create_metadata(
    model_name: str,
    config: "PreTrainedConfig",
    summary: RunSummary,
    base_model_id: str | None,
    backbone_license: str | None,
) -> ModelCardData:
    dev_name = get_public_name(summary.dev_name)
    task = "automatic-post-editing" if isinstance(config, CopyAPEConfig) else "translation"
    eval_results = [
        EvalResult(task, dev_name, dev_name, metric, round(score, 2), dataset_split="dev")
        for metric, score in summary.scores.items()
    ]
    languages = [code for tag in (config.source_lang, config.target_lang) if (code := get_iso_639_code(tag))]
    dataset_id = _get_hub_dataset_id(summary.train_name)
    return ModelCardData(
        language=list(dict.fromkeys(languages)) or None,
        library_name="transformers",
        pipeline_tag=task if task == "translation" else None,  # the Hub has no task that takes a source and an mt
        tags=[_LIBRARY_TAG, task],
        base_model=base_model_id,
        base_model_license=backbone_license,
        datasets=[dataset_id] if dataset_id else None,
        metrics=list(summary.scores) or None,
        model_name=model_name,
        eval_results=eval_results or None,
    )


def render_model_card(
    model_name: str,
    model: "PreTrainedModel",
    args: "Seq2SeqTrainingArguments",
    summary: RunSummary,
    step_count: int,
    train_row_count: int | None,
    dev_row_count: int | None,
) -> str:
    """Return the text of the model card, with its YAML metadata."""
    config = model.config
    is_post_editor = isinstance(config, CopyAPEConfig)
    model_name = "/".join(map(get_public_name, model_name.split("/")))
    backbone = summary.backbone or model.backbone_name or config.name_or_path or None
    backbone_license = _read_backbone_license(backbone) if backbone else None
    base_model_id = backbone_name = backbone
    if backbone is not None and Path(backbone).exists():
        base_model_id = None
        backbone_name = get_public_name(backbone)
    dev_row_count = summary.sampled_row_count or dev_row_count
    languages = [get_public_name(tag) for tag in (config.source_lang, config.target_lang) if tag]

    config_names = _POST_EDITOR_CONFIG_NAMES if is_post_editor else _TRANSLATOR_CONFIG_NAMES
    settings: dict[str, object] = {"updates": step_count}
    settings |= {name: getattr(args, name) for name in _TRAINING_ARGUMENT_NAMES.split()}
    settings |= {name: getattr(config, name) for name in config_names.split()}
    conservativeness = getattr(model.generation_config, "conservativeness", None)
    num_beams = args.generation_num_beams or 1
    has_edit_classifier = False
    if is_post_editor:
        settings["conservativeness"] = _CONSERVATIVENESS_NAMES.get(conservativeness, conservativeness)
        num_beams = model.generation_config.num_beams or num_beams
        has_edit_classifier = "edits" in (config.calibration or {})

    environment = Environment(loader=PackageLoader(__package__, "."), undefined=StrictUndefined, trim_blocks=True)
    text = environment.get_template("model_card.md").render(
        metadata=_create_metadata(model_name, config, summary, base_model_id, backbone_license).to_yaml(),
        name=model_name,
        config=config,
        is_post_editor=is_post_editor,
        backbone=backbone_name,
        train_name=get_public_name(summary.train_name),
        synthetic_name=get_public_name(summary.synthetic_name) if summary.synthetic_name else None,
        train_row_count=train_row_count,
        dev_name=get_public_name(summary.dev_name),
        summary=summary,
        num_beams=num_beams,
        settings=settings,
        backbone_license=backbone_license,
        language_pair=f" from {languages[0]} to {languages[1]}" if len(languages) == 2 else "",
        dev_row_count=f"{dev_row_count:,}" if dev_row_count else "the",
        metric="ter" if is_post_editor else "bleu",
        baseline_scores=summary.unedited_scores or summary.start_scores,
        transformers_version=transformers.__version__,
        never_edits=conservativeness == NEVER_EDIT and not has_edit_classifier,
        needs_package=conservativeness == NEVER_EDIT and has_edit_classifier,
        parameter_count=model.num_parameters(),
        version=__version__,
    )
    return text + "\n"


def write_model_card(directory: Path, text: str) -> None:
    """Write `text` to README.md in `directory`, unless that file exists and is not a generated model card."""
    path = directory / "README.md"
    if not path.exists() or f"\n- {_LIBRARY_TAG}\n".encode() in path.read_bytes():
        path.write_text(text, "utf-8", newline="\n")
