from hf_evalmt.engines.protocols import SearchResult
from hf_evalmt.inference.post_editing.calibration_parameters import CalibrationParameters
from hf_evalmt.inference.post_editing.features import FeatureExtractor
from hf_evalmt.text.edits import Edit

STORED_KEYS = {
    "edits": (
        "constant chance score lead doubt inserts deletes moves marks size sentence_score removed_word_count "
        "added_word_count expected_removed_error_count"
    ),
    "words": (
        "mean_similarity source_similarity sentence_kept sentence_written constant predictor is_unsearched "
        "unsearched_predictor_logit decoder changed change_chance predictor_before predictor_after decoder_before "
        "decoder_after mark similarity"
    ),
    "effort": "constant doubt changed unsure_edits dropped_edits surprise shortness is_unsearched",
}


def create_parameters():
    """Return parameters with a distinct coefficient for each feature that `FeatureExtractor` computes."""
    edit = Edit(0, 3, "zwei")
    extractor = FeatureExtractor("zwo", "zwei", [(0, 3)], [(0, 4)], SearchResult([5, 2], True, None, None), [edit])
    feature_sets = [
        extractor.extract_edit_features([edit]),
        extractor.word_features[0, 3],
        extractor.extract_sentence_features({(0, 3): 0.5}, [edit]),
    ]
    return CalibrationParameters(1.0, *({name: index for index, name in enumerate(names)} for names in feature_sets))


def test_to_config_stores_every_feature_under_its_checkpoint_key():
    expected = {
        section: {key: index for index, key in enumerate(keys.split())} for section, keys in STORED_KEYS.items()
    }
    assert create_parameters().to_config() == expected


def test_from_config_inverts_to_config():
    parameters = create_parameters()
    assert CalibrationParameters.from_config(1.0, parameters.to_config()) == parameters


def test_uncalibrated_parameters_have_no_coefficients():
    assert CalibrationParameters.from_config(2.0, None) == CalibrationParameters(2.0)
    assert CalibrationParameters(2.0).to_config() == {}
