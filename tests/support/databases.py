"""PostgreSQL, MariaDB and SQLite behind one small interface. Each server takes TLS, and needs a password."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
import pymysql

from tests.support.broker_tls import PASSWORD, USERNAME, Pki
from tests.support.ports import free_port
from tests.support.servers import Server, program
from tests.support.waiting import wait_until

KINDS = ("postgresql", "mysql", "sqlite")


class DatabaseServer(Server):
    def url(self, password=PASSWORD, port=None):
        return f"{self.kind}://{USERNAME}:{quote(password, safe='')}@127.0.0.1:{port or self.port}/{self.database}"

    def start(self):
        def answers():
            with suppress(psycopg.OperationalError, pymysql.OperationalError):
                return self.run("select 1")

        super().start()
        wait_until(answers, f"{self.kind} to answer")
        return self

    def run(self, statement):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []


class Postgres(DatabaseServer):
    kind, database = "postgresql", "postgres"
    hangs = "select pg_sleep(600)"

    def __init__(self, folder):
        self.pki, port = Pki(folder), free_port()
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        assert found, "PostgreSQL is not installed: run make tools"
        (folder / "password").write_text(PASSWORD)
        self.pki.key.chmod(0o600)
        user = []
        if os.geteuid() == 0:  # It refuses to run as root.
            subprocess.run(["chown", "-R", "postgres", folder], check=True)
            user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        login = ["-U", USERNAME, "--pwfile=password", "--auth=scram-sha-256"]
        initdb = [*user, found, "-D", "data", "--no-sync", "--encoding=UTF8", "--locale=C", *login]
        subprocess.run(initdb, cwd=folder, check=True, capture_output=True)
        settings = {"fsync": "off", "ssl": "on", "ssl_cert_file": self.pki.cert, "ssl_key_file": self.pki.key}
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", *(f"--{k}={v}" for k, v in settings.items())]
        super().__init__([*user, Path(found).resolve().with_name("postgres"), *flags], port, folder)

    def connect(self):
        return psycopg.connect(self.url(), autocommit=True)

    def stop(self):
        """After SIGTERM alone it would wait for its clients."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
        super().stop()


class MariaDb(DatabaseServer):
    kind, database = "mysql", "shop"
    hangs = "select sleep(600)"

    def __init__(self, folder):
        self.pki, port = Pki(folder), free_port()
        (folder / "init.sql").write_text(
            "create database if not exists shop character set utf8mb4;\n"
            f"grant all on shop.* to {USERNAME}@'127.0.0.1' identified by '{PASSWORD}';\n"
        )
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M", "--skip-name-resolve"]
        common += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run([program("mariadb-install-db"), *common, "--skip-test-db"], check=True, capture_output=True)
        flags = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/s", f"--init-file={folder}/init.sql"]
        tls = [f"--ssl-cert={self.pki.cert}", f"--ssl-key={self.pki.key}"]
        super().__init__([program("mariadbd"), *common, *flags, *tls], port, folder)

    def connect(self):
        login = {"user": USERNAME, "password": PASSWORD, "database": self.database}
        return pymysql.connect(host="127.0.0.1", port=self.port, autocommit=True, ssl_disabled=True, **login)


class Sqlite:
    kind = "sqlite"
    hangs = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"
    run = DatabaseServer.run

    def __init__(self, folder):
        self.file = folder / "a shop?.db"
        self.run("pragma journal_mode = wal")

    def url(self):
        return f"sqlite:///{quote(str(self.file))}"

    def connect(self):
        return sqlite3.connect(self.file, isolation_level=None)


@contextmanager
def running_database(kind):
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="tocsin-db-") as name:
        if kind == "sqlite":
            yield Sqlite(Path(name))
        else:
            with {"postgresql": Postgres, "mysql": MariaDb}[kind](Path(name)) as server:
                yield server
