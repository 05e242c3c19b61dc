"""Accounts for what a webhook that asks for every match has received."""

import json
import time
from collections import defaultdict
from datetime import datetime


def check(audit, webhook):
    received = []
    for _, body, at in webhook.accepted:
        data = json.loads(body)["data"]
        received += [(decision, at) for decision in data.get("decisions", [data])]
    _check_none_forbidden(audit, received)
    _check_none_lost(audit, {decision["id"] for decision, _ in received})
    audit.totals["alerts received"] = len(received)


def _check_none_forbidden(audit, received):
    """A repeat is allowed, since delivery is at least once, but not of a version that is known to be overtaken."""
    decided, newest = {one["id"] for one in audit.decisions}, defaultdict(int)
    for alert, at in received:
        story, seq = alert["story_id"], alert["seq"]
        if alert["id"] not in decided:
            audit.note("alerts that were never decided", [alert["id"]])
        if alert["kind"] != "retraction":
            if alert["embargoed"] and at < datetime.fromisoformat(alert["embargoed"]).timestamp():
                audit.note("alerts under embargo", [story])
            retracted, later = newest[story, None], newest[story, alert["event_id"]]
            if seq < max(retracted, later):
                case = f"{story} at seq {seq}, after a retraction at {retracted} or a version at {later}"
                audit.note("alerts of overtaken versions", [f"{case}, at {time.ctime(at)}"])
        newest[story, alert["event_id"]] = max(newest[story, alert["event_id"]], seq)


def _check_none_lost(audit, received):
    """Each story's last version must arrive."""
    last = {one.story.id: one for _, one in audit.vectors}
    ever_withdrawn = {one.story.id for _, one in audit.vectors if one.kind == "retraction"}
    due = {
        one["id"]
        for one in audit.decisions
        if one["seq"] == last[one["story_id"]].seq
        and (
            one["kind"] == "retraction"
            or (
                one["decision"] == "YES"
                and one["event_id"] in audit.lasting
                and (one["embargoed"] or "") < "2099"
                and one["copy_of"] not in ever_withdrawn
            )
        )
    }
    audit.note("alerts lost", sorted(due - received))
    audit.totals["alerts that were certain to be due"] = len(due)
