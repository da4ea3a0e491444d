"""Batching for `POST /sentiment`: single texts share a scoring pass, and large requests are split into chunks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError

import orjson

from inkstar import limits
from inkstar.data.corpus import Documents
from inkstar.errors import TooLargeError
from inkstar.parallel.subprocesses import Cancellation
from inkstar.pipeline.inference import split_chunks
from inkstar.runtime.context import Runtime
from inkstar.schemas.sentiment import SentimentRequest, SentimentResponse
from inkstar.service.sentiment import analyze_texts_with_cache

# With `criteria`, even an empty text can have an entry for every criterion.
MAX_CRITERIA_CHUNK_TEXTS = 500


def analyze_concurrent_texts(runtime: Runtime, requests: Sequence[SentimentRequest]) -> list[SentimentResponse]:
    """Return the result of each request, which has one text. Requests with equal options share a scoring pass."""
    cache = runtime.get_current_cache()
    indices_by_options: defaultdict[tuple[bool, bool, bool], list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        indices_by_options[request.evidence, request.criteria, request.opinions].append(index)
    results: dict[int, SentimentResponse] = {}
    for (evidence, criteria, opinions), indices in indices_by_options.items():
        texts = [requests[index].texts[0] for index in indices]
        group_results = analyze_texts_with_cache(cache, texts, evidence=evidence, criteria=criteria, opinions=opinions)
        results.update(zip(indices, group_results, strict=True))
    return [results[index] for index in range(len(requests))]


def check_character_count(character_count: int, request: SentimentRequest) -> None:
    """Without `evidence`, `criteria` and `opinions`, the body limit bounds the work."""
    if (request.evidence or request.criteria or request.opinions) and character_count > limits.MAX_EVIDENCE_CHARACTERS:
        raise TooLargeError(
            f"texts has {character_count:,} characters, and the limit with evidence, criteria or opinions is "
            f"{limits.MAX_EVIDENCE_CHARACTERS:,}: split the batch"
        )


def encode_sentiments(runtime: Runtime, request: SentimentRequest, cancellation: Cancellation) -> bytes:
    """Return `{"results": [...]}` as JSON. Its size is checked as it grows, and one model predicts all texts."""
    cache = runtime.get_current_cache()
    pieces = [b'{"results":[']
    response_bytes = 0
    for texts in _split_texts(
        request.texts, MAX_CRITERIA_CHUNK_TEXTS if request.criteria else limits.MAX_BATCH_ENTRIES
    ):
        if cancellation.is_requested or cancellation.is_forced:
            raise CancelledError
        results = analyze_texts_with_cache(
            cache, texts, evidence=request.evidence, criteria=request.criteria, opinions=request.opinions
        )
        if response_bytes:
            pieces.append(b",")
        pieces.append(orjson.dumps(results)[1:-1])
        response_bytes += len(pieces[-1])
        if response_bytes > limits.MAX_RESPONSE_BYTES:
            raise TooLargeError(
                f"the response would exceed the limit of {limits.MAX_RESPONSE_BYTES // 2**20} MB: "
                "split the batch, or set evidence, criteria and opinions to false"
            )
    return b"".join([*pieces, b"]}"])


def _split_texts(texts: Sequence[str], max_text_count: int) -> Iterator[Sequence[str]]:
    for start in range(0, len(texts), max_text_count):
        batch = texts[start : start + max_text_count]
        for rows in split_chunks(Documents.from_texts(batch)):
            yield batch[rows]
