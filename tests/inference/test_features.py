import numpy as np
import pytest

from hf_evalmt import PostEditor
from hf_evalmt.engines.protocols import SearchResult
from hf_evalmt.inference.batching import ProgressTracker
from hf_evalmt.inference.post_editing.candidate_generator import SearchConfig
from hf_evalmt.inference.post_editing.features import FeatureExtractor
from hf_evalmt.text.edits import Edit

MT = "eins zwo"
TOKEN_SPANS = [(0, 4), (4, 7), (7, 8)]


def extract_word_features(similarity_matrix):
    result = SearchResult([], True, None, None, similarity_matrix=similarity_matrix)
    return list(FeatureExtractor(MT, MT, TOKEN_SPANS, TOKEN_SPANS, result, []).word_features.values())


def test_similarity_features_average_the_best_match_of_each_token():
    first, second = extract_word_features(np.array([[0.9, 0.1, 0.2], [0.3, 0.6, 0.4], [0.0, 0.0, 0.0]]))
    assert [first["similarity"], second["similarity"]] == pytest.approx([0.9, 0.5])
    assert first["mean_similarity"] == pytest.approx(0.7)
    assert first["source_similarity"] == pytest.approx(0.5)  # the last source token is not translated


@pytest.mark.parametrize("similarity_matrix", [None, np.zeros((0, 3))], ids=["no matrix", "empty source"])
def test_similarity_features_are_zero_without_similarities(similarity_matrix):
    features, _ = extract_word_features(similarity_matrix)
    assert [features[name] for name in ("similarity", "mean_similarity", "source_similarity")] == [0, 0, 0]


@pytest.mark.parametrize("word_count, expected_count", [(3, 3), (40, 8)])
def test_edit_features_count_the_errors_that_a_deletion_removes(word_count, expected_count):
    mt = "zwo " * word_count + "drei"
    token_spans = [(4 * index, 4 * index + 3) for index in range(word_count)] + [(len(mt) - 4, len(mt))]
    edit = Edit(0, 4 * word_count, "")
    result = SearchResult([5, 2], True, None, [0.25] * word_count + [1.0])
    features = FeatureExtractor(mt, "drei", token_spans, [(0, 4)], result, [edit]).extract_edit_features([edit])
    assert (features["removed_word_count"], features["added_word_count"]) == (expected_count, 0)
    assert features["expected_removed_error_count"] == pytest.approx(0.75 * expected_count)


def test_drop_search_result_gives_the_word_features_of_a_skipped_search(post_editor):
    generator = PostEditor(post_editor, fp32=True).candidate_generator

    def generate_candidate(skip_threshold):
        config = SearchConfig(1, None, batch_size=1, worker_count=1, skip_threshold=skip_threshold)
        [segment] = generator.generate_candidates([("one two", MT)], config, None, ProgressTracker())
        return segment.candidates[0]

    expected = generate_candidate(0.0).feature_extractor.word_features
    assert generate_candidate(None).drop_search_result().feature_extractor.word_features == expected
    assert all(features["is_unsearched"] and features["similarity"] for features in expected.values())
