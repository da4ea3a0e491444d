"""Routes that import and export files."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import IO, Annotated, Any

import orjson
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi import Path as PathParameter
from fastapi.concurrency import contextmanager_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from inkstar.api.dependencies import RuntimeDependency
from inkstar.api.job_queue import JobQueue
from inkstar.api.problems import MEDIA_TYPE as PROBLEM_MEDIA_TYPE
from inkstar.errors import InvalidInputError, UnavailableError
from inkstar.files.diagnostics import FileError
from inkstar.parallel.scratch import create_scratch_directory, remove_stale_directories
from inkstar.schemas.files import (
    ExportParams,
    ImportListParams,
    ImportListResponse,
    ImportParams,
    ImportResponse,
    UndoImportResponse,
)
from inkstar.service import import_history
from inkstar.service.exports import MEDIA_TYPES, save_export
from inkstar.service.uploads import build_import_problem, import_upload, save_rejected_rows


@asynccontextmanager
async def _clean_up_on_start(_app: FastAPI) -> AsyncIterator[None]:
    with suppress(OSError):  # only imports and exports need a usable TMPDIR
        remove_stale_directories()
    yield


router = APIRouter(tags=["files"], lifespan=_clean_up_on_start)
import_queue = JobQueue("imports", thread_count=2)
export_queue = JobQueue("exports", thread_count=2)
SEND_TIMEOUT_SECONDS = 60
BLOCK_BYTES = 2**20
BINARY_SCHEMA = {"type": "string", "format": "binary", "description": "The file's content"}
UPLOAD_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": BINARY_SCHEMA}, "required": ["file"]}
        },
        "application/octet-stream": {"schema": BINARY_SCHEMA},
    },
}


def _describe_download(*formats: str) -> dict[str, Any]:
    return {"content": {MEDIA_TYPES[format]: {"schema": BINARY_SCHEMA} for format in formats}}


@asynccontextmanager
async def _reserve_scratch_directory(queue: JobQueue) -> AsyncIterator[Path]:
    try:
        with queue.reserve_slot():
            async with contextmanager_in_threadpool(create_scratch_directory()) as directory:
                yield directory
    except OSError as error:
        raise UnavailableError(f"the temporary directory cannot be written: {error.strerror}") from None


async def _save_body(request: Request, file: IO[bytes]) -> tuple[list[tuple[str, str]], str | None]:
    """Write the body, or a form's one file, to `file`. Return the form's other non-empty fields and the file's name."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async for block in request.stream():
            await run_in_threadpool(file.write, block)
        return [], None
    try:
        async with request.form(max_files=1, max_fields=200, max_part_size=2**16) as form:
            uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
            if not uploads:
                raise InvalidInputError("the form contains no file: send one, as with `curl -F file=@reviews.csv`")
            await run_in_threadpool(shutil.copyfileobj, uploads[0].file, file)
            fields = [(name, value) for name, value in form.multi_items() if isinstance(value, str) and value]
            return fields, uploads[0].filename
    except HTTPException as error:
        if error.status_code == HTTPStatus.CONTENT_TOO_LARGE:
            raise
        raise InvalidInputError(f"the form cannot be read: {error.detail}") from None


async def _receive_upload(request: Request, params: ImportParams, path: Path) -> ImportParams:
    """Save the file to `path`. Return `params` with the options that a form contains."""
    with path.open("wb") as file:
        fields, file_name = await _save_body(request, file)
    params = params.merge_form_fields(fields)
    return params.model_copy(update={"file_name": params.file_name or file_name})


def _build_problem_response(error: FileError) -> Response:
    return Response(orjson.dumps(build_import_problem(error)), error.status, media_type=PROBLEM_MEDIA_TYPE)


class _DownloadResponse(StreamingResponse):
    """Closes `resources` once the body is sent, or the client has disconnected or stopped reading."""

    resources: AsyncExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_timeout(message: Message) -> None:
            try:
                await asyncio.wait_for(send(message), SEND_TIMEOUT_SECONDS)
            except TimeoutError:
                raise ClientDisconnect from None

        async with self.resources:
            await super().__call__(scope, receive, send_with_timeout)


def _build_download(path: Path, file_name: str, media_type: str, resources: AsyncExitStack) -> Response:
    """Return a response that streams `path`, and takes over `resources`."""
    # The file is closed before its directory is removed, as Windows requires.
    file = resources.enter_context(path.open("rb"))
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"', "Content-Length": str(path.stat().st_size)}
    response = _DownloadResponse(iter(partial(file.read, BLOCK_BYTES), b""), headers=headers, media_type=media_type)
    response.resources = resources.pop_all()
    return response


@router.post("/imports", response_model=ImportResponse, openapi_extra={"requestBody": UPLOAD_BODY})
async def import_file(
    request: Request, runtime: RuntimeDependency, params: Annotated[ImportParams, Query()]
) -> ImportResponse | Response:
    """Import reviews, events, items or an export from CSV, TSV, XLSX, JSON, JSON Lines or Parquet, compressed or not.

    Send the file as the body, or in a form, whose fields can contain the options. A bad file stores nothing, and its
    problem document has a `code`, its `parameters` and the `reading` so far.
    """
    async with _reserve_scratch_directory(import_queue) as directory:
        path = directory / "upload"
        params = await _receive_upload(request, params, path)
        try:
            return await import_queue.run_job(request, partial(import_upload, runtime, path, params))
        except FileError as error:
            return _build_problem_response(error)


@router.post(
    "/imports/rejects",
    response_class=StreamingResponse,
    responses={200: _describe_download("csv", "jsonl")},
    openapi_extra={"requestBody": UPLOAD_BODY},
)
async def download_rejected_rows(
    request: Request, runtime: RuntimeDependency, params: Annotated[ImportParams, Query()]
) -> Response:
    """Return every bad row of a file with its error, in a form that can be corrected and imported. Stores nothing."""
    async with AsyncExitStack() as resources:
        path = await resources.enter_async_context(_reserve_scratch_directory(import_queue)) / "upload"
        params = await _receive_upload(request, params, path)
        try:
            output_path = await import_queue.run_job(request, partial(save_rejected_rows, runtime, path, params))
        except FileError as error:
            return _build_problem_response(error)
        return _build_download(output_path, output_path.name, MEDIA_TYPES[output_path.suffix[1:]], resources)


@router.get("/imports")
def list_imports(runtime: RuntimeDependency, params: Annotated[ImportListParams, Query()]) -> ImportListResponse:
    """List past imports, newest first."""
    return import_history.list_imports(runtime, params)


@router.delete("/imports/{import_id}")
def undo_import(
    runtime: RuntimeDependency, import_id: Annotated[int, PathParameter(ge=1, lt=2**63, description="The import's id")]
) -> UndoImportResponse:
    """Delete the records that an import created. Records that it replaced keep their new values."""
    return import_history.undo_import(runtime.database, import_id)


@router.get("/export", response_class=StreamingResponse, responses={200: _describe_download(*MEDIA_TYPES)})
async def export_data(
    request: Request, runtime: RuntimeDependency, params: Annotated[ExportParams, Query()]
) -> Response:
    """Export all stored data as JSON Lines, which an import restores; or a spreadsheet with sentiment."""
    async with AsyncExitStack() as resources:
        path = await resources.enter_async_context(_reserve_scratch_directory(export_queue)) / "export"
        await export_queue.run_job(request, partial(save_export, runtime, params, path))
        return _build_download(path, params.file_name, MEDIA_TYPES[params.format], resources)
