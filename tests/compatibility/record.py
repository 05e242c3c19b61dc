"""Record what a release stores, for `test_stored.py`.

Run `PYTHON -m tests.compatibility.record COMMIT` with a Python that has that release and pytest installed. It drives
the release's commands and API as a user would, on the demo's wire and a generated one, and saves what they leave in
`stored/COMMIT`. It then lets the release go on, and saves what its users would have seen next.
"""

import base64
import gzip
import json
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import chain
from pathlib import Path

import redis
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from tests.commands import BIN
from tests.compatibility.generated import generated_wire
from tests.feeds.news_site import Site, item, rss
from tests.servers import Servers, Service, free_port, until
from tests.web.running import Desk

HERE = Path(__file__).parent
DEMO = HERE.parents[1] / "tdtstream" / "cli" / "demo"
NAMESPACE = "released"
SECRET = "whsec_" + base64.b64encode(b"a key that only the tests ever use").decode()
FEED_PORTS = {"alone": 23871, "cluster": 23872}
"""A feed's address is stored, so the tests serve it at the same one. The system gives out only higher ports."""
FETCHING = ("--allow-host", "127.0.0.1")

_SAVE_A_TRACKER = """
import json, sys
from importlib.resources import files
from tdtstream import Tracker
wire, tracker = json.load(sys.stdin), Tracker()
tracker.discover(wire["quiet"], developments=True)
for event in wire["events"]:
    tracker.add_event(event)
tracker.discover(wire["lessons"], developments=True)
tracker.feedback("drifting", wire["quiet"][0]["id"], False)
tracker.save("tracker")
profile = files("tdtstream.core.profiles").joinpath("default.toml").read_text()
after = tracker.discover(wire["probes"] + wire["later"], developments=True)
print(json.dumps({"profile": profile, "after": after}))
"""


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def write_endpoints(folder, url):
    (folder / "alerts.toml").write_text(
        f'[endpoints.hook]\ntype = "webhook"\nurl = "{url}"\nsecret = "{SECRET}"\ntags = ["coast"]\n'
    )
    return folder / "alerts.toml"


def demo_wire():
    """The stories before the upgrade and those after it. Each part has a repeat, a correction and a retraction."""
    stories = lines(DEMO / "stories.jsonl")
    by_id = {story["id"]: story for story in stories}

    def corrected(story_id):
        return by_id[story_id] | {"text": f"{by_id[story_id]['text']} An earlier version gave the wrong day."}

    before = [*stories[:26], by_id["demo-18"], corrected("demo-22"), {"id": "demo-26", "status": "canceled"}]
    after = [*stories[26:], by_id["demo-18"], corrected("demo-18"), {"id": "demo-24", "status": "canceled"}]
    return before, after


def serve_feed(site, items):
    """Serve a feed with so many stories, and an empty item that is noted as a loss. Return its address."""
    stories = [
        {"id": f"tide-{n}", "title": f"Tide table {n}", "text": f"High water at {n}"} for n in range(items)
    ]
    return site.serve("/rss", rss(*map(item, reversed(stories)), "<guid>empty</guid>"), ETag=f'"{items}"')


def state_of(desk):
    """What the API shows."""
    ids = [event["id"] for event in desk.api("GET", "/events")["events"]]
    kept_of_a_feed = ("id", "url", "tags", "articles", "paused", "stories", "last_headline")
    return {
        "events": {name: desk.api("GET", f"/events/{name}") for name in ids},
        "decisions": {name: desk.api("GET", f"/events/{name}/decisions")["decisions"] for name in ids},
        "stories": [one["story"] for one in desk.api("GET", "/stories", params={"limit": 100})["stories"]],
        "feeds": [
            {name: feed[name] for name in kept_of_a_feed} for feed in desk.api("GET", "/feeds")["feeds"]
        ],
        "losses": desk.api("GET", "/losses"),
        "placed": desk.api("GET", "/storylines")["placed"],
    }


def use(desk, site, wire, settle=lambda: None):
    """All that happens before the upgrade. `settle` waits until every worker has caught up."""
    before, _ = demo_wire()
    desk.publish(*before[:17])
    for event in lines(DEMO / "events.jsonl"):
        desk.api("POST", "/events", 201, json=event | {"tags": ["coast"]})
    desk.register("idle", {"title": "Comet seen at dusk"}, paused=True, exclude=["chess"])
    desk.publish(*before[17:])
    desk.decisions("kestrel-strike", 2)
    desk.api("POST", "/events/selwick-fire/feedback", json={"story_id": "demo-18", "yes": True})
    desk.api("POST", "/events/selwick-fire/feedback", json={"story_id": "demo-16", "yes": False})

    address = serve_feed(site, 2)
    feed = desk.api("POST", "/feeds", 201, json={"url": address, "tags": ["sea"], "articles": "never"})
    until(lambda: desk.api("GET", f"/feeds/{feed['id']}")["stories"] == 2, what="the feed's stories")
    desk.api("PATCH", f"/feeds/{feed['id']}", json={"paused": True})

    desk.publish(*wire["quiet"])
    for event in wire["events"]:
        desk.api("POST", "/events", 201, json=event)
    for start in range(0, len(wire["lessons"]), 4):
        desk.publish(*wire["lessons"][start : start + 4])
        settle()
    return state_of(desk)


def go_on(desk, stories, settle=lambda: None):
    desk.publish(*stories, *demo_wire()[1])
    settle()
    return state_of(desk)


def text(value):
    return None if value is None else base64.b64encode(value).decode()


def redis_commands(url):
    """The commands that make every key again, whatever the server's version. Short leases are left out."""
    client = redis.from_url(url)
    for key in sorted(client.keys(f"*{NAMESPACE}*")):
        if not 0 <= client.ttl(key) < 3_600:
            yield from ([text(part) for part in command] for command in commands_for(client, key))


def commands_for(client, key):
    match client.type(key):
        case b"string":
            return [[b"SET", key, client.get(key)]]
        case b"hash":
            return [[b"HSET", key, *chain(*client.hgetall(key).items())]]
        case b"set":
            return [[b"SADD", key, *client.smembers(key)]]
        case b"list":
            return [[b"RPUSH", key, *client.lrange(key, 0, -1)]]
        case b"zset":
            scored = client.zrange(key, 0, -1, withscores=True)
            return [[b"ZADD", key, *chain(*((b"%r" % score, name) for name, score in scored))]]
        case b"stream":
            return [[b"XADD", key, at, *chain(*fields.items())] for at, fields in client.xrange(key)]
    raise TypeError(key)


def group_offsets(admin):
    """By group and then by topic. Each topic has one partition."""
    groups = [group["group_id"] for group in admin.list_groups()]
    found = {group: admin.list_group_offsets({group: None})[group] for group in groups}
    return {group: {place.topic: at for place, at in offsets.items()} for group, offsets in found.items()}


def topic_records(kafka, topic):
    with closing(KafkaConsumer(bootstrap_servers=kafka, isolation_level="read_committed")) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        consumer.seek_to_beginning()
        while consumer.position(partition) < consumer.end_offsets([partition])[partition]:
            yield from consumer.poll(200).get(partition, ())


def topics_of(kafka):
    """Each topic's id and records, and for each group the count of records read and its commit's note."""
    topics = {}
    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
        groups = group_offsets(admin)
        for about in admin.describe_topics():
            if (topic := about["name"]).startswith(NAMESPACE):
                records = list(topic_records(kafka, topic))
                topics[topic.removeprefix(f"{NAMESPACE}.")] = {
                    "id": str(about["topic_id"]),
                    "records": [
                        [text(one.key), text(one.value), [[name, text(value)] for name, value in one.headers]]
                        for one in records
                    ],
                    "groups": {
                        group.removeprefix(f"{NAMESPACE}."): [
                            sum(one.offset < commit.offset for one in records),
                            commit.metadata,
                        ]
                        for group, commits in groups.items()
                        if (commit := commits.get(topic))
                    },
                }
    return topics


def wait_until_quiet(kafka):
    """Until no group has moved for two seconds."""
    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
        seen = []
        until(lambda: seen.append(group_offsets(admin)) or (len(seen) > 30 and seen[-30] == seen[-1]))


def record_alone(folder, alerts, wire, save):
    with Site(FEED_PORTS["alone"]) as site, Desk(folder, None, "--alerts", alerts, *FETCHING) as desk:
        before = use(desk, site, wire)
        desk.kill(signal.SIGTERM)
    save("state.db", (folder / "tdtstream.db").read_bytes())
    with Desk(folder, None) as desk:
        save("alone.json", {"before": before, "after": go_on(desk, wire["probes"] + wire["later"])})


def record_cluster(service, alerts, wire, save):
    """Return the export of its events."""
    folder, kafka = service.folder, service.env["TDTSTREAM_KAFKA"]
    service.env["TDTSTREAM_NAMESPACE"] = NAMESPACE
    service.run("init", "--partitions", 1)
    service.worker("run", *FETCHING).ready()
    notify = service.worker("notify", "--alerts", alerts).ready()

    def settle():
        wait_until_quiet(kafka)

    with Site(FEED_PORTS["cluster"]) as site, Desk(folder, service.environment(), *FETCHING) as desk:
        before = use(desk, site, wire, settle)
        until(lambda: notify.metric("tdtstream_outbox_deliveries") >= 5)
        notify.stop()
        service.run("backup", folder / "backup")
        save("backup", (folder / "backup").read_bytes())
        save("redis.json", list(redis_commands(service.env["TDTSTREAM_REDIS"])))
        save("topics.json", topics_of(kafka))
        save("cluster.json", {"before": before, "after": go_on(desk, wire["probes"], settle)})
    return service.run("events", "export").stdout


def main(commit):
    target, wire = HERE / "stored" / commit, generated_wire()
    target.mkdir(parents=True, exist_ok=True)

    def save(name, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (target / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        save("wire.json", {part: wire[part] for part in ("probes", "later")})

        script = [sys.executable, "-c", _SAVE_A_TRACKER]
        tracked = json.loads(subprocess.check_output(script, input=json.dumps(wire), cwd=folder, text=True))
        (target / "profile.toml").write_text(tracked["profile"])
        save("tracker", (folder / "tracker").read_bytes())
        save("tracker.json", tracked["after"])

        track = [
            BIN / "tdtstream",
            "track",
            DEMO / "stories.jsonl",
            "--events",
            DEMO / "events.jsonl",
            "--all",
        ]
        save("track.json", [json.loads(line) for line in subprocess.check_output(track).splitlines()])

        nobody = write_endpoints(
            folder, f"http://127.0.0.1:{free_port()}/"
        )  # so that alerts are left waiting
        record_alone(folder, nobody, wire, save)
        with Servers(folder / "servers") as servers, closing(Service(servers, folder)) as service:
            (target / "export.jsonl").write_text(record_cluster(service, nobody, wire, save))


if __name__ == "__main__":
    main(sys.argv[1])
