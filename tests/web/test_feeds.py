"""A team's list of feeds, on both back ends. The stories are model-written."""

from collections import Counter
from contextlib import suppress

from playwright.sync_api import expect

from tests.dam import BURST
from tests.feeds.news_site import Site, article, item, rss
from tests.kit import filler
from tests.servers import until

EXAMPLES = {
    "en": BURST,
    "es": {
        "title": "La rotura de la presa de Valdorna inunda tres pueblos",
        "text": "La presa de Valdorna se rompió el martes y las aguas inundaron tres pueblos del valle. Los equipos "
        "de rescate evacuaron a los vecinos en barcas y las carreteras quedaron cortadas por las inundaciones.",
    },
    "fr": {
        "title": "Les dockers de Port-Lanvel bloquent les terminaux",
        "text": "Les dockers de Port-Lanvel ont bloqué les terminaux à conteneurs mardi pour protester contre les "
        "nouveaux horaires. Les syndicats annoncent que la grève des dockers continuera toute la semaine.",
    },
}
TEASERS = {
    "en": ("A long night for the villages", "Boats were out until dawn, and nobody in the villages slept."),
    "es": ("Una noche larga para los vecinos", "Nadie durmió anoche en los pueblos, contaron los vecinos."),
    "fr": (
        "Une semaine qui commence mal",
        "Personne ne sait comment finira cette semaine, disent les habitants.",
    ),
}
"""They say too little to match. Their pages go on to tell of the event."""

PAYWALL = {
    "title": "Subscribe",
    "text": "Subscribe now to continue reading this article and everything else that our newsroom publishes.\n"
    "Already a subscriber? Sign in with the address that you gave us when you opened your account.",
}


def feeds_on(site):
    """200 addresses, each with the state that it should come to."""
    feeds = {}
    for lang, (title, teaser) in TEASERS.items():
        whole = {"id": f"urn:{lang}", "title": title, "text": f"{teaser}\n{EXAMPLES[lang]['text']}"}
        page = site.serve(f"/{lang}/article", article(whole, lang))
        listed = rss(item(whole | {"text": teaser}, page)).replace(
            b"<channel>", b"<channel><language>%s</language>" % lang.encode()
        )
        feeds[site.serve(f"/{lang}/feed", listed)] = "ok"
    site.serve("/robots.txt", b"User-agent: *\nDisallow: /private")
    for name, page in {"closed": article(PAYWALL), "private": article(BURST)}.items():
        teaser = {
            "id": f"urn:{name}",
            "title": f"Markets close higher ({name})",
            "text": f"Shares rose, {name} says.",
        }
        feeds[site.serve(f"/feed/{name}", rss(item(teaser, site.serve(f"/{name}", page))))] = "ok"
    for number, story in enumerate(filler(160, 1_000)):
        feeds[site.serve(f"/quiet/{number}", rss(item(story | {"title": f"Report {number}"})))] = "ok"
    for number, story in enumerate(filler(5, 2_000)):
        new = site.serve(f"/new/{number}", rss(item(story | {"title": f"Moved report {number}"})))
        feeds[site.serve(f"/moved/{number}", status=301, Location=new)] = "ok"
        feeds[site.serve(f"/gone/{number}", status=410)] = "gone"
        feeds[site.serve(f"/broken/{number}", status=500)] = "failing"
        feeds[site.serve(f"/page/{number}", b"<html><body>We have moved</body></html>")] = "failing"
        feeds[site.serve(f"/slow/{number}", site.drip())] = "waiting"
    return feeds | {site.serve(f"/missing/{number}", status=404): "failing" for number in range(10)}


def test_200_feeds_give_the_right_alerts_and_the_right_health(desk, page, saved):
    with Site() as site:
        feeds = feeds_on(site)
        assert len(feeds) == 200
        for lang, example in EXAMPLES.items():
            page.goto("/new")
            page.get_by_text("Or paste an article").click()
            pasted = site.serve(f"/example/{lang}", article(example, lang))
            page.get_by_label("An article about the event").fill(pasted)
            page.get_by_label("Name").fill(lang)
            page.get_by_role("button", name="Start tracking").click()
            expect(page.locator("#notice")).to_contain_text("Now tracking")
        outlines = "".join(f'<outline type="rss" xmlUrl="{url}"/>' for url in feeds)
        page.goto("/feeds")
        page.get_by_label("Or an OPML file").set_input_files(
            saved(
                f'<opml version="2.0"><body><outline text="Clients">{outlines}</outline></body></opml>',
                "all.opml",
            )
        )
        page.get_by_role("button", name="Import").click()
        expect(page.locator("#notice")).to_contain_text("Added 200 feeds")

        def reports():
            return {one["url"].replace("/new/", "/moved/"): one for one in desk.api("GET", "/feeds")["feeds"]}

        def states():
            """A feed that drips is waited for, until its time is up."""
            return {
                url: "waiting" if "/slow/" in url and one["state"] == "failing" else one["state"]
                for url, one in reports().items()
            }

        with suppress(AssertionError):
            until(lambda: states() == feeds, 120, pause=1)
        assert states() == feeds
        until(lambda: len(desk.every.decisions) >= 3)
        assert {(one["event_id"], one["story_id"]) for one in desk.every.decisions} == {
            (lang, f"urn:{lang}") for lang in EXAMPLES
        }
        until(lambda: desk.api("GET", "/stories")["total"] == 120 + 170)
        causes = [one["teaser_cause"] for url, one in sorted(reports().items()) if "/feed/" in url]
        assert ("paywall" in causes[0], "robots.txt" in causes[1]) == (True, True), causes
        asked = Counter(path for path, _ in site.requests)
        assert (asked["/private"], asked["/en/article"], asked["/gone/0"]) == (0, 1, 1)

        page.goto("/events")
        expect(page.locator(".caution")).to_contain_text("feeds need attention")
        assert "answered 500" in desk.run("status", status=1)
        exported = desk.run("feeds", "export")
        assert ("/new/0" in exported, "Clients" in exported) == (True, True)

        mended = site.serve("/missing/0", rss("<title>Back again</title>"))
        page.goto("/feeds?q=missing/0")
        page.get_by_role("button", name="Try now").click()
        expect(page.locator("[data-item] h3")).to_contain_text("OK")
        desk.run("feeds", "pause", mended)
        expect(page.locator("[data-item] h3")).to_contain_text("Paused")
        desk.run("feeds", "remove", mended)
        assert len(reports()) == 199
