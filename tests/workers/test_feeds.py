from tdtstream.cluster import Cluster
from tdtstream.cluster.settings import ClusterSettings
from tdtstream.reading import story_from_bytes
from tests.feeds.news_site import Site, rss
from tests.servers import until

DAM, PORT = "<title>Dam bursts</title>", "<title>Port strike</title>"


def test_new_stories_reach_kafka_once_across_a_kill(service):
    service.run("init", "--partitions", 1)
    with Site() as site:
        urls = f"{site.serve('/slow', site.drip())} {site.serve('/feed', rss(DAM))}"
        first = service.worker("feeds", feeds=urls, feed_interval=1).ready()
        until(lambda: first.metric("tdtstream_feed_stories_total") == 1)
        first.kill()
        site.serve("/feed", rss(DAM, PORT))
        second = service.worker("feeds", feeds=urls, feed_interval=1).ready()
        until(lambda: second.metric("tdtstream_feed_polls_total", outcome="unchanged"))
        assert second.stop() == 0
    with Cluster(ClusterSettings.load(service.env)) as cluster:
        batches = cluster.follow("stories", from_beginning=True, until_idle=0.2)
        titles = [story_from_bytes(record.value).title for batch in batches for record in batch]
    assert titles == ["Dam bursts", "Port strike"]
