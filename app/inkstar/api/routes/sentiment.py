"""Routes for sentiment analysis and the complaints report."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from inkstar.api.dependencies import RuntimeDependency, build_json_response, get_runtime
from inkstar.api.job_queue import JobQueue
from inkstar.parallel.subprocesses import Cancellation
from inkstar.schemas.complaints import ComplaintReportParams, ComplaintReportResponse
from inkstar.schemas.sentiment import SentimentListResponse, SentimentRequest
from inkstar.service import complaint_reports
from inkstar.service.sentiment_batches import check_character_count, encode_sentiments

router = APIRouter(tags=["model"])
sentiment_queue = JobQueue("large sentiment batches", thread_count=2)
MAX_UNQUEUED_CHARACTERS = 50_000
MAX_UNQUEUED_TEXTS = 500
# A longer text would delay the requests that share its scoring pass.
MAX_SHARED_PASS_CHARACTERS = 2_000


@router.post("/sentiment", response_model=SentimentListResponse)
async def analyze_sentiment(request: Request, body: SentimentRequest) -> Response:
    """Predict the sentiment of texts, in order, and store nothing."""
    character_count = sum(map(len, body.texts))
    if len(body.texts) == 1 and character_count <= MAX_SHARED_PASS_CHARACTERS:
        return build_json_response({"results": [await request.app.state.sentiment_batcher.submit(body)]})
    check_character_count(character_count, body)
    job = partial(encode_sentiments, get_runtime(request), body)
    if character_count <= MAX_UNQUEUED_CHARACTERS and len(body.texts) <= MAX_UNQUEUED_TEXTS:
        content = await run_in_threadpool(job, Cancellation())
    else:
        with sentiment_queue.reserve_slot():
            content = await sentiment_queue.run_job(request, job)
    return Response(content, media_type="application/json")


@router.get("/reports/complaints")
def get_complaint_report(
    runtime: RuntimeDependency, params: Annotated[ComplaintReportParams, Query()]
) -> ComplaintReportResponse:
    """Count a period's complaints by tag, criterion or item, and rank them by their rise over the period before."""
    return complaint_reports.get_complaint_report(runtime, params)
