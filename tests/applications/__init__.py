"""Real applications, installed by their own installers into a database of the tests.

`./dev test --all` unpacks Debian's packages of WordPress and MediaWiki into the cache folder.
"""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tailrace"
# The applications can reach their database, but can send neither mail nor HTTP requests.
PHP = [
    "php",
    "-dallow_url_fopen=0",
    "-ddisable_functions=mail,fsockopen,pfsockopen,stream_socket_client,curl_exec,curl_multi_exec",
]


def call(*command, text=None, **environment):
    done = subprocess.run(
        list(map(str, command)), input=text, capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stdout + done.stderr


def unpacked(package):
    folder = CACHE / package / "usr/share" / package
    assert folder.is_dir(), f"`./dev test --all` unpacks {package} into {folder}"
    return folder


def wordpress(database, folder, action):
    """`action` is "install" or "publish"."""
    url = urlsplit(database.url)
    script = HERE / "wordpress.php"
    call(*PHP, script, unpacked("wordpress"), folder, f"{url.hostname}:{url.port}", url.path[1:], action)


class MediaWiki:
    def __init__(self, folder):
        self.folder = folder / "wiki"
        self.folder.mkdir()

    def maintain(self, script, *words, text=None):
        command = [*PHP, unpacked("mediawiki") / "maintenance" / script, *words]
        call(*command, text=text, MW_CONFIG_FILE=str(self.folder / "LocalSettings.php"))

    def install(self, url):
        parts = urlsplit(url)
        if parts.scheme == "sqlite":
            file = Path(parts.path)
            place = ["--dbtype=sqlite", f"--dbpath={file.parent}", f"--dbname={file.stem}"]
        elif parts.scheme == "postgresql":
            place = ["--dbtype=postgres", f"--dbserver={parts.hostname}", f"--dbport={parts.port}"]
        else:
            place = ["--dbtype=mysql", f"--dbserver={parts.hostname}:{parts.port}"]
        if parts.username:
            place += [f"--dbname={parts.path[1:]}", f"--dbuser={parts.username}"]
        site = [f"--confpath={self.folder}", "--server=http://127.0.0.1", "--skins=", "--pass=a long phrase"]
        self.maintain("install.php", *place, *site, "Wiki", "Admin")
        with open(self.folder / "LocalSettings.php", "a") as settings:
            settings.write(f"$wgEnableEmail = false;\n$wgCacheDirectory = '{self.folder}/cache';\n")

    def edit(self, title, text):
        self.maintain("edit.php", "--user=Admin", title, text=text)


def django(database, *words):
    """Runs a command of manage.py in a project that has only Django's own applications."""
    call(sys.executable, HERE / "manage.py", *words, DATABASE_URL=database.url)
