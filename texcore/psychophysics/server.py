"""The experiment's web server. A participant id and a session id together identify a run."""

import asyncio
import logging
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse
from starlette.responses import Response as HttpResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from texcore.psychophysics.database import Database, Response
from texcore.psychophysics.design import POSITIONS
from texcore.psychophysics.directory import DATABASE, IMAGES, Experiment, load_experiment, load_page_settings
from texcore.psychophysics.page import WEB_DIRECTORY, has_unedited_format_1_page
from texcore.psychophysics.redirects import Redirects

MAX_BODY_BYTES = 65_536
#: Built pages request these paths, so they must not change.
SESSION_PATH, RESPONSES_PATH = "/api/session", "/api/responses"
#: Requests per minute: a run's uploads, a run's requests for its plan, and one address's requests without a run.
RATE_LIMITS = {"responses": 1200, "plan": 30, "arrivals": 600}
_Id = Annotated[str, Field(max_length=128, pattern=r"^[^\p{C}]*$")]
#: Another study may be served at the same address later. Only the images, whose names are random, may be cached.
_NO_STORE = {"Cache-Control": "no-store"}
#: Ids are logged with %r, which escapes every character that a terminal could interpret.
logger = logging.getLogger(__name__)


class _Message(BaseModel, extra="forbid"):
    """The body of a request. The field names are the JSON keys that built pages send.

    ``study`` is the recruiting site's id, ``study_key`` identifies the build whose settings the page has loaded, and
    ``page`` identifies one load of the page. A format 1 page sends neither of the last two.
    """

    participant: Annotated[_Id, Field(min_length=1)]
    session: Annotated[_Id, Field(min_length=1)]
    study: _Id = ""
    study_key: _Id = ""
    page: _Id = ""
    consented: bool = False
    responses: Annotated[list[Response], Field(max_length=100)] = []


class _RateLimiter:
    """Counts requests in fixed windows of one minute."""

    def __init__(self) -> None:
        self._counts, self._window_start = Counter[Hashable](), time.monotonic()

    def count_request(self, kind: str, client: Hashable) -> None:
        if time.monotonic() - self._window_start >= 60:
            self._counts, self._window_start = Counter(), time.monotonic()
        self._counts[kind, client] += 1
        if self._counts[kind, client] > RATE_LIMITS[kind]:
            raise HTTPException(429, "Too many requests. Try again in a minute.", {"Retry-After": "60"})


class _TransactionBatcher:
    """Runs pending handlers in order in one transaction, because each commit waits for the disk.

    No request is answered before that commit.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: list[tuple[Callable[[], JSONResponse], asyncio.Future[JSONResponse | Exception]]] = []

    async def submit_handler(self, handler: Callable[[], JSONResponse]) -> JSONResponse:
        loop = asyncio.get_running_loop()
        if not self._pending:
            loop.call_later(0.01, self._run_pending)
        self._pending.append((handler, future := loop.create_future()))
        outcome: JSONResponse | Exception = await asyncio.shield(future)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _run_pending(self) -> None:
        pending, self._pending = self._pending, []
        outcomes: list[JSONResponse | Exception] = []
        try:
            with self._database.connection:
                for handler, _ in pending:
                    try:
                        outcomes.append(handler())
                    except HTTPException as error:
                        outcomes.append(error)
        except Exception as error:  # such as a full disk: the transaction is rolled back, and every client retries
            outcomes = [error] * len(pending)
        for (_, future), outcome in zip(pending, outcomes, strict=True):
            future.set_result(outcome)


async def _read_message(request: Request) -> _Message:
    # A cross-origin request with this content type needs a CORS preflight, which this server never accepts.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "Content-Type must be application/json.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The request body must be at most {MAX_BODY_BYTES} bytes.")
    try:
        return _Message.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def _create_rejection(reason: str, message: str) -> HTTPException:
    """Return a permanent rejection. The page shows its own text for the key ``reason``, or else ``message``."""
    return HTTPException(403, message, {"Texcore-Reason": reason})


class _Api:
    """The handlers of the API. Each runs inside a transaction, and logs only after its reply is sent."""

    def __init__(self, experiment: Experiment, database: Database, max_participants: int) -> None:
        self._experiment, self._database, self._max_participants = experiment, database, max_participants
        self._limiter, self._batcher = _RateLimiter(), _TransactionBatcher(database)
        self._latest_pages: dict[int, str] = {}

    async def dispatch_request(
        self, handler: Callable[[_Message, str], JSONResponse], request: Request
    ) -> JSONResponse:
        message = await _read_message(request)
        # A browser that sends no key is running a format 1 page, which it may have cached from an earlier study.
        is_key_required = "origin" in request.headers and self._experiment.format > 1
        if message.study_key != self._experiment.key and (message.study_key or is_key_required):
            raise HTTPException(403, "This page belongs to an earlier study. Please reload it.")
        if any("{{" in id_ for id_ in (message.participant, message.session)):
            raise HTTPException(403, "The study's link has an unfilled placeholder instead of an id.")
        address = request.client.host if request.client else ""
        return await self._batcher.submit_handler(partial(handler, message, address))

    def handle_session(self, message: _Message, address: str) -> JSONResponse:
        """Return the plan and the position. Nothing is stored before consent; only practice trials have answers."""
        database, planner, event = self._database, self._experiment.planner, "returned"
        if (run := database.find_run(message.participant, message.session)) is None:
            self._limiter.count_request("arrivals", address)
            if database.has_participant(message.participant):
                raise _create_rejection("taken_part", "You have already taken part in this study.")
            if database.count_runs() >= self._max_participants:
                raise _create_rejection("full", "This study is full.")
            if not message.consented:
                return JSONResponse({"trials": None}, background=BackgroundTask(logger.info, "A visitor arrived"))
            plan, exposure_ms = planner.trials(message.participant), planner.design.exposure_ms
            run = database.create_run(message.participant, message.session, message.study, exposure_ms, plan)
            event = "started"
        self._limiter.count_request("plan", run)
        trials = [
            {"block": row["block"], "images": [row[position] for position in POSITIONS]}
            | ({} if row["block"] else {"answer": row["odd_position"]})
            for row in database.get_plan(run)
        ]
        reply = self._create_reply(run, trials=trials)
        if self._latest_pages.get(run) != message.page and not self._is_complete(run):
            reply.background = BackgroundTask(logger.info, "%r %s", message.participant, event)
        self._latest_pages[run] = message.page
        return reply

    def handle_responses(self, message: _Message, address: str) -> JSONResponse:
        """Store the responses. Those of a page that a later one has replaced are stored too, and it is told to stop."""
        if (run := self._database.find_run(message.participant, message.session)) is None:
            self._limiter.count_request("arrivals", address)
            raise HTTPException(403, "This session is not known.")
        self._limiter.count_request("responses", run)
        was_complete = self._is_complete(run)
        self._database.store_responses(run, message.responses)
        is_replaced = self._latest_pages.get(run, message.page) != message.page
        reply = self._create_reply(run, **({"replaced": True} if is_replaced else {}))
        if self._is_complete(run) and not was_complete:
            reply.background = BackgroundTask(logger.info, "%r finished", message.participant)
        return reply

    def _is_complete(self, run: int) -> bool:
        return self._database.count_trials("responses", run) == self._database.count_trials("plans", run)

    def _create_reply(self, run: int, **fields: object) -> JSONResponse:
        completion_url = self._experiment.redirects.completion_url if self._is_complete(run) else None
        position = self._database.count_trials("responses", run)
        return JSONResponse({"position": position, "completion_url": completion_url, **fields})


class _UncachedFiles(StaticFiles):
    """Serves files that the browser must not store."""

    async def get_response(self, path: str, scope: Scope) -> HttpResponse:
        response = await super().get_response(path, scope)
        response.headers.update(_NO_STORE)
        return response

    def is_not_modified(self, response_headers: Headers, request_headers: Headers) -> bool:
        return False  # a validator is a time and a size, which two studies' files can share


def create_app(directory: Path, max_participants: int, *, preview: bool = False) -> Starlette:
    """Return the application that serves the experiment in ``directory`` and stores its responses there.

    With ``preview``, responses are kept in memory, nobody is redirected, and ``directory`` is only read.
    """
    experiment, public = load_experiment(directory), directory / "public"
    if preview:
        experiment = experiment._replace(redirects=Redirects(), key=secrets.token_hex(16))
    settings = load_page_settings(directory, experiment) | {"preview": preview}
    page_directory = WEB_DIRECTORY if has_unedited_format_1_page(public) else public
    if experiment.format == 1 and page_directory == public:
        logger.warning("%s has an edited page of an earlier texcore, so it is served instead of the new one.", public)
    files = [
        Route("/settings.json", lambda _: JSONResponse(settings, headers=_NO_STORE)),
        *(
            Route(path, lambda _: FileResponse(page_directory / "index.html", headers=_NO_STORE))
            for path in ("/", "/index.html")
        ),
        *([Mount("/page", _UncachedFiles(directory=WEB_DIRECTORY / "page"))] if page_directory != public else []),
        Mount("/images", StaticFiles(directory=directory / IMAGES)),
        Mount("/", _UncachedFiles(directory=public, html=True)),
    ]
    database = Database(None if preview else directory / DATABASE)
    api = _Api(experiment, database, max_participants)

    @asynccontextmanager
    async def close_on_shutdown(_: Starlette) -> AsyncIterator[None]:
        with closing(database.connection):
            yield

    routes = [
        Route(SESSION_PATH, partial(api.dispatch_request, api.handle_session), methods=["POST"]),
        Route(RESPONSES_PATH, partial(api.dispatch_request, api.handle_responses), methods=["POST"]),
    ]
    return Starlette(routes=[*routes, *files], lifespan=close_on_shutdown)
