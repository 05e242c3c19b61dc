import subprocess
import sys

import psycopg
import pytest
import redis

from tests.servers import LOCAL


def test_up_again_restarts_a_killed_server_with_its_port_and_data(servers):
    before, kafka = dict(servers.env), servers.pid("kafka")
    redis.from_url(before["TDTSTREAM_REDIS"]).set("survivor", "yes")
    servers.kill("redis")
    assert servers.up().env == before
    assert redis.from_url(before["TDTSTREAM_REDIS"]).getdel("survivor") == b"yes"
    assert servers.pid("kafka") == kafka


def test_a_killed_postgres_comes_back_with_its_data_and_wants_its_password(servers):
    url = servers.env["TDTSTREAM_DATABASE"]
    with psycopg.connect(url) as sql:
        sql.execute("CREATE TABLE survivor AS SELECT 'yes'")
    servers.kill("postgres")
    with pytest.raises(psycopg.OperationalError, match="refused"):
        psycopg.connect(url)
    with psycopg.connect(servers.up().env["TDTSTREAM_DATABASE"]) as sql:
        assert sql.execute("SELECT * FROM survivor").fetchall() == [("yes",)]
        sql.execute("DROP TABLE survivor")
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(url, password="another")


def test_a_folder_of_other_files_is_neither_used_nor_deleted(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    up = subprocess.run([sys.executable, LOCAL, "up", "--state", tmp_path], capture_output=True, text=True)
    subprocess.run([sys.executable, LOCAL, "down", "--state", tmp_path], check=True)
    assert up.returncode == 1
    assert "holds other files" in up.stderr
    assert (tmp_path / "notes.txt").exists()


def test_a_missing_program_is_named(tmp_path):
    command = [sys.executable, LOCAL, "up", "--state", tmp_path / "state"]
    up = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(tmp_path)})
    assert up.returncode == 1
    assert up.stderr.startswith("error: redis-server is not installed")
