"""The Feeds page, which shows each feed's health, and adds, changes and removes feeds."""

from collections import Counter
from typing import Annotated, Literal

from fastapi import APIRouter, Form, UploadFile
from fastapi.responses import Response

from tdtstream.core.errors import BadInput, Conflict
from tdtstream.desk import feeds
from tdtstream.reading.event_tables import split_cell
from tdtstream.stores.feeds import FeedReport, checked_settings
from tdtstream.web.pages.view import FormText, Paged, TheView, View, redirect
from tdtstream.web.roles import READ_OR_EDIT

router = APIRouter(dependencies=READ_OR_EDIT)


@router.get("/feeds")
def show_feeds(view: TheView, q: str = "", p: int = 1) -> Response:
    return _page(view, [], q, p)


@router.post("/feeds")
def add_feed(view: TheView, address: FormText = "", tags: FormText = "") -> Response:
    try:
        settings = checked_settings({"tags": split_cell(tags)})
        feeds.add_feed(view.desk.feeds, address, settings, view.desk.guard)
    except (BadInput, Conflict) as error:
        return _page(view, [str(error)], address=address, tags=tags)
    return redirect("/feeds", done="feeds-added", found=1)


@router.post("/feeds/import")
def import_feeds(view: TheView, file: UploadFile) -> Response:
    try:
        done = feeds.import_feeds(view.desk.feeds, file.file.read(), file.filename or "the file")
    except BadInput as error:
        return _page(view, [str(error)])
    if done.skipped:
        summary = f"feeds added: {done.added:,}. Skipped: {len(done.skipped):,}"
        return _page(view, [summary, *done.skipped[:20]])
    return redirect("/feeds", done="feeds-added", found=done.added, repeats=done.listed)


@router.post("/feeds/{feed_id}")
def change_feed(
    view: TheView,
    feed_id: str,
    action: Annotated[Literal["pause", "resume", "remove", "save"], Form()],
    back: FormText = "/feeds",
    title: FormText = "",
    tags: FormText = "",
    language: FormText = "",
    articles: FormText = "auto",
) -> Response:
    if action == "remove":
        view.desk.feeds.remove(feed_id)
        return redirect(back, done="feed-removed")
    typed = {"title": title, "tags": split_cell(tags), "language": language, "articles": articles}
    view.desk.feeds.update(feed_id, typed if action == "save" else {"paused": action == "pause"})
    return redirect(back, done="saved")


def _page(view: View, problems: list[str], q: str = "", p: int = 1, **typed: str) -> Response:
    def has_words(feed: FeedReport) -> bool:
        text = " ".join((feed.name, feed.url, feed.state, *feed.tags)).casefold()
        return all(word in text for word in q.casefold().split())

    reports = [feeds.report_for(view.request.state.user, report) for report in view.desk.feeds.reports()]
    found, states = Paged([*filter(has_words, reports)], p, 50), Counter(feed.state for feed in reports)
    return view.page(
        "feeds.html", 400 if problems else 200, feeds=found, states=states, problems=problems, **typed
    )
