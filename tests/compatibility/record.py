"""Record what a release stores, for `test_stored.py`.

Run `PYTHON -m tests.compatibility.record COMMIT` with a Python that has that release and pytest installed. It drives
the release's commands and API as a user would, on the fictional wire, and saves what they leave in `stored/COMMIT`.
"""

import base64
import gzip
import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import redis
from kafka import KafkaConsumer, TopicPartition

from tests.servers import BIN, Servers, Service, free_port, until
from tests.web.running import Desk

HERE = Path(__file__).parent
DEMO = HERE.parents[1] / "tdtstream" / "cli" / "demo"
NAMESPACE = "released"
TOPICS = ("stories", "vectors", "decisions", "events")
SECRET = "whsec_" + base64.b64encode(b"a key that only the tests ever use").decode()


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def write_endpoints(folder, url):
    (folder / "alerts.toml").write_text(
        f'[endpoints.hook]\ntype = "webhook"\nurl = "{url}"\nsecret = "{SECRET}"\n'
    )
    return folder / "alerts.toml"


def wire():
    """The stories before the upgrade and those after it. Each part has a repeat, a correction and a retraction."""
    stories = lines(DEMO / "stories.jsonl")
    by_id = {story["id"]: story for story in stories}

    def corrected(story_id):
        return by_id[story_id] | {"text": f"{by_id[story_id]['text']} An earlier version gave the wrong day."}

    before = [*stories[:26], by_id["demo-18"], corrected("demo-22"), {"id": "demo-26", "status": "canceled"}]
    after = [*stories[26:], by_id["demo-18"], corrected("demo-18"), {"id": "demo-24", "status": "canceled"}]
    return before, after


def state_of(desk):
    ids = [event["id"] for event in desk.api("GET", "/events")["events"]]
    return {
        "events": {name: desk.api("GET", f"/events/{name}") for name in ids},
        "decisions": {name: desk.api("GET", f"/events/{name}/decisions")["decisions"] for name in ids},
        "stories": [one["story"] for one in desk.api("GET", "/stories", params={"limit": 100})["stories"]],
    }


def use(desk):
    before, _ = wire()
    desk.publish(*before[:17])
    for event in lines(DEMO / "events.jsonl"):
        desk.api("POST", "/events", 201, json=event | {"tags": ["coast"]})
    desk.register("idle", {"title": "Comet seen at dusk"}, paused=True, exclude=["chess"])
    desk.publish(*before[17:])
    desk.decisions("kestrel-strike", 2)
    desk.api("POST", "/events/selwick-fire/feedback", json={"story_id": "demo-18", "yes": True})
    desk.api("POST", "/events/selwick-fire/feedback", json={"story_id": "demo-16", "yes": False})
    return state_of(desk)


def go_on(desk):
    desk.publish(*wire()[1])
    desk.decisions("dunmarrow-recall", 2)
    return state_of(desk)


def text(value):
    return None if value is None else base64.b64encode(value).decode()


def redis_commands(url):
    """The commands that make every key again, whatever the server's version."""
    client = redis.from_url(url)
    for key in sorted(client.keys(f"*{NAMESPACE}*")):
        match client.type(key):
            case b"string":
                command = [b"SET", key, client.get(key)]
            case b"hash":
                command = [b"HSET", key, *(part for pair in client.hgetall(key).items() for part in pair)]
            case b"set":
                command = [b"SADD", key, *client.smembers(key)]
            case b"list":
                command = [b"RPUSH", key, *client.lrange(key, 0, -1)]
            case b"zset":
                scored = client.zrange(key, 0, -1, withscores=True)
                command = [b"ZADD", key, *(part for name, score in scored for part in (b"%r" % score, name))]
        if client.ttl(key) < 0:
            yield [text(part) for part in command]


def topic_records(kafka, name):
    consumer = KafkaConsumer(bootstrap_servers=kafka, isolation_level="read_committed")
    consumer.assign([partition := TopicPartition(f"{NAMESPACE}.{name}", 0)])
    consumer.seek_to_beginning()
    while consumer.position(partition) < consumer.end_offsets([partition])[partition]:
        for record in consumer.poll(200).get(partition, ()):
            yield [
                text(record.key),
                text(record.value),
                [[name, text(value)] for name, value in record.headers],
            ]
    consumer.close()


def main(commit):
    target = HERE / "stored" / commit
    target.mkdir(parents=True, exist_ok=True)

    def save(name, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (target / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        nobody = write_endpoints(
            folder, f"http://127.0.0.1:{free_port()}/"
        )  # so that alerts are left waiting
        with Desk(folder, None, "--alerts", nobody) as desk:
            before = use(desk)
            desk.kill(signal.SIGTERM)
        save("state.db", (folder / "tdtstream.db").read_bytes())
        with Desk(folder, None) as desk:
            save("alone.json", {"before": before, "after": go_on(desk)})

        track = [
            BIN / "tdtstream",
            "track",
            DEMO / "stories.jsonl",
            "--events",
            DEMO / "events.jsonl",
            "--all",
        ]
        save("track.json", [json.loads(line) for line in subprocess.check_output(track).splitlines()])

        with Servers(folder / "servers") as servers:
            service = Service(servers, folder)
            service.env["TDTSTREAM_NAMESPACE"] = NAMESPACE
            try:
                service.run("init", "--partitions", 1)
                for stage in ("ingest", "score", "archive"):
                    service.worker(stage).ready()
                notify = service.worker("notify", "--alerts", nobody).ready()
                with Desk(folder, service.environment()) as desk:
                    before = use(desk)
                    until(lambda: notify.metric("tdtstream_outbox_deliveries") >= 5)
                    notify.stop()
                    service.run("backup", folder / "backup")
                    save("backup", (folder / "backup").read_bytes())
                    save("redis.json", list(redis_commands(servers.env["TDTSTREAM_REDIS"])))
                    kafka = servers.env["TDTSTREAM_KAFKA"]
                    save("topics.json", {name: list(topic_records(kafka, name)) for name in TOPICS})
                    save("cluster.json", {"before": before, "after": go_on(desk)})
                (target / "export.jsonl").write_text(service.run("events", "export").stdout)
            finally:
                service.close()


if __name__ == "__main__":
    main(sys.argv[1])
