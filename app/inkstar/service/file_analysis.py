"""Trains on the texts of one file, and writes the file back with their sentiment. It needs no database."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from inkstar.data.corpus import Corpus, Documents
from inkstar.files.options import ReadOptions
from inkstar.files.report import ImportReport
from inkstar.files.text_reader import open_text_file
from inkstar.files.writers.spreadsheets import SheetFormat, SparseRow, write_sparse_sheet
from inkstar.parallel.chunks import ChunkMap
from inkstar.parallel.subprocesses import limit_memory
from inkstar.pipeline.config import ModelConfig
from inkstar.pipeline.inference import split_chunks
from inkstar.pipeline.training import SnapshotBuilder
from inkstar.service.read_limits import compute_memory_limit
from inkstar.service.sentiment import analyze_corpus
from inkstar.service.spreadsheet_exports import SENTIMENT_HEADERS, build_sentiment_cells
from inkstar.settings import Settings


def analyze_file(
    path: Path,
    options: ReadOptions,
    settings: Settings,
    declared_keywords: dict[str, list[str]],
    output: tuple[IO[bytes], SheetFormat],
    chunk_map: ChunkMap,
    report_stage: Callable[[str], None],
) -> ImportReport:
    """Write the columns of the file at `path` to `output`, followed by sentiment and criterion columns.

    Args:
        declared_keywords: The keywords of each criterion to rate, beside the built-in ones.
    """
    report = ImportReport()
    config = ModelConfig.from_settings(settings)
    with ExitStack() as stack:
        with limit_memory(compute_memory_limit([path])):  # opening loads a workbook; training has no limit
            text_file = stack.enter_context(open_text_file(path, options, report))
        documents = text_file.read_documents()
        corpus = _build_unrated_corpus(documents)
        builder = SnapshotBuilder(config, chunk_map, report_stage)
        models = builder.train_text_models(corpus, config.builtin_criteria | declared_keywords)
        report_stage("writing")

        def iter_sentiment_cells() -> Iterator[SparseRow]:
            for rows in split_chunks(documents):
                sentiments = analyze_corpus(
                    models, corpus.take(rows), settings.data_settings, 0, evidence=False, criteria=True
                )
                yield from map(build_sentiment_cells, sentiments)

        added_headers = [f"inkstar_{name}" if name in text_file.headers else name for name in SENTIMENT_HEADERS]
        pairs = zip(text_file.iter_rows(), iter_sentiment_cells(), strict=True)
        rows = (([*file_cells, *cells], criterion_cells) for (file_cells, _), (cells, criterion_cells) in pairs)
        write_sparse_sheet(*output, [*text_file.headers, *added_headers], rows)
    return report


def _build_unrated_corpus(documents: Documents) -> Corpus:
    """Return a corpus in which one user wrote all `documents` about one item."""
    zeros = np.zeros(len(documents), np.int32)
    missing_ratings = np.full(len(documents), np.nan, np.float32)
    return Corpus(documents, zeros, zeros, zeros, missing_ratings, zeros, [None] * len(documents), [""], [()])
