"""What a briefing for people shows, and the form of mail."""

from tdtstream.alerts.endpoints import BriefingTimes
from tdtstream.alerts.formatting import Formatter
from tests.alerts.receivers import decision, news

DESK = "https://desk.example"


def items(event, count, **fields):
    return [news(f"{event}{n}", n, event=event, development=f"d{n}", **fields) for n in range(1, count + 1)]


def briefing_lines(decisions, length):
    formatter = Formatter(DESK, briefing=BriefingTimes("07:00", "UTC", length=length))
    return formatter.format(decisions, "briefing").lines


def bullets(decisions, length):
    return [
        line.removeprefix("• Headline of ") for line in briefing_lines(decisions, length) if line[:1] == "•"
    ]


def test_a_mailed_briefing_opens_with_the_top_stories_and_counts_the_rest(through_apprise, mail_servers):
    server = mail_servers()
    times = BriefingTimes("07:00", "America/Los_Angeles", length=8)
    route = through_apprise(
        f"mailto://{server.address}?from=a@desk.example&to=b@desk.example", briefing=times
    )
    dated = news("dated", 30, event="fire", major=True, published="2024-12-25T00:00:00Z")
    route.send(*items("flood", 20, published="2024-12-25T03:00:00Z"), dated)
    route.wait(86_400)
    (mail,) = server.mails("b@desk.example")
    assert mail["subject"] == "Briefing: Fire and 1 more event"
    for form in "plain", "html":
        body = mail.get_body((form,)).get_content().lower()
        in_order = [
            "(america/los_angeles)",
            "top stories",
            "wednesday 25 december",
            f"{DESK}/events/fire/developments/d1",
            "tuesday 24 december",
            "13 more developments not shown",
        ]
        assert sorted(in_order, key=body.index) == in_order
        assert (body.count("/developments/"), f"{DESK}/events/flood/timeline" in body) == (8, True)


def test_a_mailed_alert_and_digest_name_their_event_and_link_to_the_development(
    through_apprise, mail_servers
):
    server = mail_servers()
    route = through_apprise(f"mailto://{server.address}?from=a@desk.example&to=b@desk.example", burst=1)
    route.send(*items("flood", 3))
    route.wait(400, step=100)
    alert, digest = (mail.get_body(("html",)).get_content() for mail in server.mails("b@desk.example"))
    for html, development in (alert, "d1"), (digest, "d2"):
        assert ">Flood<" in html
        assert f'href="{DESK}/events/flood/developments/{development}"' in html


def test_major_news_wide_coverage_and_a_clear_match_each_earn_a_place():
    marked = [
        news("major", 7, development="a", major=True),
        news("wide", 8, development="b", outlets=30),
        news("clear", 9, development="c", score=1.2),
    ]
    teaser = news("teaser", 10, development="e", score=1.6, sentence="Two men were charged in Chicago.")
    assert set(bullets([*marked, teaser, *items("flood", 6)], 3)) == {"major", "wide", "clear"}


def test_a_story_that_two_events_matched_is_shown_under_the_closer_one():
    lines = briefing_lines([news(event="flood"), news(event="storm", score=0.9), *items("flood", 1)], 5)
    assert lines.count("• Headline of s1") == 1
    assert lines.index("STORM") < lines.index("• Headline of s1") < lines.index("FLOOD")


def test_a_correction_is_shown_whatever_the_length():
    correction = decision("old", seq=9, kind="correction", decision="NO")
    assert "old (corrected, no longer a match)" in bullets([*items("flood", 3), correction], 1)


def test_a_changed_fact_comes_before_the_major_report_that_it_outdates():
    assert bullets([news("3 dead", 1, major=True), news("9 dead", 2)], 1) == ["9 dead"]
