"""A Django project with only Django's own applications, on the database in DATABASE_URL."""

import os
from urllib.parse import urlsplit

import pymysql
from django.conf import settings
from django.core.management import execute_from_command_line

APPLICATIONS = ("auth", "contenttypes", "admin", "sessions", "sites", "flatpages", "redirects")
BACKENDS = {"postgresql": "postgresql", "mariadb": "mysql", "sqlite": "sqlite3"}

# Django takes PyMySQL for mysqlclient, if it has that one's version.
pymysql.version_info = (1, 4, 6, "final", 0)
pymysql.install_as_MySQLdb()

url = urlsplit(os.environ["DATABASE_URL"])
settings.configure(
    SECRET_KEY="only for tests",
    SITE_ID=1,
    USE_TZ=True,
    INSTALLED_APPS=[f"django.contrib.{name}" for name in APPLICATIONS],
    DATABASES={
        "default": {
            "ENGINE": f"django.db.backends.{BACKENDS[url.scheme]}",
            "NAME": url.path if url.scheme == "sqlite" else url.path[1:],
            "HOST": url.hostname or "",
            "PORT": url.port or "",
            "USER": url.username or "",
        }
    },
)
execute_from_command_line()
