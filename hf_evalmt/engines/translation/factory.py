"""Creates the engine for a translator: CTranslate2, or `generate()` if CTranslate2 cannot run it."""

from pathlib import Path

from ...languages import Languages
from ..protocols import TranslationEngine
from ..selection import Runtime, select_engine
from .ctranslate2_engine import create_ctranslate2_engine


def create_translation_engine(
    model_directory: Path, device: str | None, fp32: bool, batch_size: int | None, languages: Languages
) -> TranslationEngine:
    """Return the fastest engine that works. The model is converted for CTranslate2 on first use."""

    def create_optimized_engine(device: str) -> TranslationEngine:
        return create_ctranslate2_engine(model_directory, device, fp32, batch_size, languages)

    def create_generate_engine(device: str) -> TranslationEngine:
        from ..model_loading import load_model
        from .generate_engine import GenerateEngine

        return GenerateEngine(*load_model(model_directory, device, languages))

    return select_engine(
        Runtime("CTranslate2", create_optimized_engine, device_types=("cpu", "cuda")),
        Runtime("generate()", create_generate_engine),
        device,
    )
