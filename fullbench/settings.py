"""Every setting, read from the environment. Importing this module writes no file.

docs/reference/settings.md describes each one.
"""

import os
import re
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from fullbench.provider_rows import PROVIDER_ROWS
from fullbench.util import env_vars

django_stubs_ext.monkeypatch()

# This host and its worker

DATA_DIR = env_vars.folder("FULLBENCH_DATA_DIR", platformdirs.user_data_dir("fullbench"))
CACHE_DIR = env_vars.folder("FULLBENCH_CACHE_DIR", platformdirs.user_cache_dir("fullbench"))
ORIGIN = env_vars.origin("FULLBENCH_ORIGIN")
TRUSTED_PROXIES = env_vars.items("FULLBENCH_TRUSTED_PROXIES") or env_vars.items("FORWARDED_ALLOW_IPS")
OPERATOR = env_vars.text("FULLBENCH_OPERATOR")
SLOTS = env_vars.integer("FULLBENCH_SLOTS", os.cpu_count() or 1)
WORKER_NAME = env_vars.text("FULLBENCH_WORKER_NAME")
DRAIN_SECONDS = env_vars.integer("FULLBENCH_DRAIN_SECONDS", 3600, minimum=0)
CACHE_GB = env_vars.integer("FULLBENCH_CACHE_GB", 50)
LARGE_SANDBOX = env_vars.boolean("FULLBENCH_LARGE_SANDBOX", default=True)
METRICS_TOKEN = env_vars.text("FULLBENCH_METRICS_TOKEN")
LOG_FORMAT = env_vars.choice("FULLBENCH_LOG_FORMAT", "text", "json")

# Mining

# The quickstart's sample project has a host that cannot exist, and is read through a mirror like any other.
SAMPLE_HOST = "sample.invalid"
SAMPLE_DIR = DATA_DIR / "samples"
GIT_HOSTS = ["github.com", "gitlab.com", *(host.lower() for host in env_vars.items("FULLBENCH_GIT_HOSTS"))]
GIT_MIRRORS = [*env_vars.items("FULLBENCH_GIT_MIRRORS"), f"https://{SAMPLE_HOST}/={SAMPLE_DIR.as_uri()}/"]
FORGE_URLS = {"github": env_vars.text("FULLBENCH_GITHUB_API_URL"), "gitlab": env_vars.text("FULLBENCH_GITLAB_API_URL")}
FORGE_TOKENS = {"github": env_vars.text("FULLBENCH_GITHUB_TOKEN"), "gitlab": env_vars.text("FULLBENCH_GITLAB_TOKEN")}
# An empty FULLBENCH_LORE_URL turns off the look-up of dates in the kernel's mailing lists.
_DEFAULT_LORE_URL = "" if "FULLBENCH_LORE_URL" in os.environ else "https://lore.kernel.org"
LORE_URL = env_vars.text("FULLBENCH_LORE_URL", _DEFAULT_LORE_URL).rstrip("/").removesuffix("/all")
REPOSITORY_MB = env_vars.integer("FULLBENCH_REPOSITORY_MB", 2048)
LINKED_FILES_MB = env_vars.integer("FULLBENCH_LINKED_FILES_MB", 512, minimum=0)

# Sandboxes, and where their packages come from

SUITE_SECONDS = env_vars.integer("FULLBENCH_SUITE_SECONDS", 60)
SANDBOX = env_vars.text("FULLBENCH_SANDBOX").lower()
DOCKERFILES = env_vars.boolean("FULLBENCH_DOCKERFILES")
DOCKER_BASE = env_vars.text("FULLBENCH_DOCKER_BASE", "debian")
SANDBOX_UID = env_vars.integer("FULLBENCH_SANDBOX_UID", 60900)
DEBIAN_URL = env_vars.text("FULLBENCH_DEBIAN_URL", "http://deb.debian.org/debian")
CONDA_CHANNEL = env_vars.text("FULLBENCH_CONDA_CHANNEL", "conda-forge")
PYPI_URL = env_vars.text("FULLBENCH_PYPI_URL", env_vars.text("PIP_INDEX_URL", "https://pypi.org/simple"))
_DEFAULT_NPM_URL = env_vars.text("NPM_CONFIG_REGISTRY", "https://registry.npmjs.org")
NPM_URL = env_vars.text("FULLBENCH_NPM_URL", _DEFAULT_NPM_URL).rstrip("/")
GO_URL = env_vars.text("FULLBENCH_GO_URL", "https://proxy.golang.org").rstrip("/")
CARGO_URL = env_vars.text("FULLBENCH_CARGO_URL", "https://index.crates.io").rstrip("/")
MAVEN_URL = env_vars.text("FULLBENCH_MAVEN_URL", "https://repo.maven.apache.org/maven2").rstrip("/")

# Model providers, and drafting specs

PROVIDER_URLS = {name: env_vars.text(f"FULLBENCH_{name.upper()}_URL") for name in PROVIDER_ROWS}
PRIVATE_HOSTS = [host.lower() for host in env_vars.items("FULLBENCH_PRIVATE_HOSTS")]
STALL_SECONDS = env_vars.integer("FULLBENCH_STALL_SECONDS", 600)
PATIENCE_SECONDS = env_vars.integer("FULLBENCH_PATIENCE_SECONDS", 120, minimum=0)
DRAFT_MODEL = env_vars.text("FULLBENCH_DRAFT_MODEL")
DRAFT_KEY = env_vars.text("FULLBENCH_DRAFT_KEY")
DRAFT_BUDGET = env_vars.integer("FULLBENCH_DRAFT_BUDGET", 100)
DRAFT_ANTHROPIC_WORKSPACE = env_vars.text("FULLBENCH_DRAFT_ANTHROPIC_WORKSPACE")

# Credits and payments

VALIDATION_CREDITS = env_vars.integer("FULLBENCH_VALIDATION_CREDITS", 0, minimum=0)
ATTEMPT_CREDITS = env_vars.integer("FULLBENCH_ATTEMPT_CREDITS", 0, minimum=0)
LARGE_VALIDATION_CREDITS = env_vars.integer("FULLBENCH_LARGE_VALIDATION_CREDITS", 4 * VALIDATION_CREDITS, minimum=0)
LARGE_ATTEMPT_CREDITS = env_vars.integer("FULLBENCH_LARGE_ATTEMPT_CREDITS", 4 * ATTEMPT_CREDITS, minimum=0)
MONTHLY_ATTEMPTS = env_vars.integer("FULLBENCH_MONTHLY_ATTEMPTS", 2000, minimum=0)
CONTACT = env_vars.text("FULLBENCH_CONTACT")
STRIPE_KEY = env_vars.text("FULLBENCH_STRIPE_KEY")
STRIPE_WEBHOOK_SECRET = env_vars.text("FULLBENCH_STRIPE_WEBHOOK_SECRET")
STRIPE_URL = env_vars.text("FULLBENCH_STRIPE_URL").rstrip("/")
CREDIT_CENTS = env_vars.integer("FULLBENCH_CREDIT_CENTS", 1)

# Publishing

MINIMUM_TASKS = env_vars.integer("FULLBENCH_MINIMUM_TASKS", 50)
MINIMUM_ENTRANTS = env_vars.integer("FULLBENCH_MINIMUM_ENTRANTS", 2)
MINIMUM_REPETITIONS = env_vars.integer("FULLBENCH_MINIMUM_REPETITIONS", 3)
RELEASE_REVIEW = env_vars.boolean("FULLBENCH_RELEASE_REVIEW")

# The site's keys

ENCRYPTION_KEYS = env_vars.key_list("FULLBENCH_ENCRYPTION_KEYS")
SIGNING_KEY = env_vars.text("FULLBENCH_SIGNING_KEY")
_SECRET_KEY = env_vars.text("FULLBENCH_SECRET_KEY")
SECRET_KEY_FILE = None if _SECRET_KEY else DATA_DIR / "secrets" / "django.key"
if SECRET_KEY_FILE and os.path.isfile(SECRET_KEY_FILE) and os.access(SECRET_KEY_FILE, os.R_OK):
    _SECRET_KEY = SECRET_KEY_FILE.read_text(encoding="utf-8", errors="replace").strip()
# A random key stands in until `operations.secret_key` has made the file, or has said what is wrong with it.
SECRET_KEY = _SECRET_KEY or secrets.token_urlsafe(50)
SECRET_KEY_FALLBACKS = env_vars.items("FULLBENCH_OLD_SECRET_KEYS")

# HTTP security

DEBUG = env_vars.boolean("FULLBENCH_DEBUG")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [urlsplit(ORIGIN).hostname])]
CSRF_TRUSTED_ORIGINS = [ORIGIN] if ORIGIN else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = ORIGIN.startswith("https://")
SECURE_SSL_HOST = urlsplit(ORIGIN).netloc or None
SECURE_HSTS_SECONDS = 365 * 86400 if SECURE_SSL_REDIRECT else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = env_vars.boolean("FULLBENCH_HSTS_PRELOAD")

# The database

_SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "fullbench.sqlite3"}
DATABASES: dict[str, dict[str, Any]] = {"default": env_vars.database_url("DATABASE_URL") or _SQLITE}
# True with SQLite, which no second host can share.
ONE_MACHINE = DATABASES["default"].get("ENGINE") == "django.db.backends.sqlite3"
if ONE_MACHINE:
    # A deferred transaction that starts to write fails at once under contention; an immediate one waits.
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL",
    }
else:
    # Each end gives up on a silent peer within half a minute. Otherwise a host that is cut off would keep its locks.
    _KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
    _SERVER_TIMEOUTS = {**_KEEPALIVES, "user_timeout": 25_000}
    DATABASES["default"]["OPTIONS"] = {
        **_KEEPALIVES,
        "connect_timeout": 10,
        "tcp_user_timeout": 25_000,
        "options": " ".join(f"-c tcp_{name}={value}" for name, value in _SERVER_TIMEOUTS.items()),
        **DATABASES["default"].get("OPTIONS", {}),
    }
DATABASES["default"] |= {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The file store

STORAGES = {
    "default": {"BACKEND": "fullbench.host.storage.AtomicFileStorage", "OPTIONS": {"location": DATA_DIR / "files"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
S3_URL = env_vars.text("FULLBENCH_S3_URL").rstrip("/")
if S3_URL:
    _S3_PATTERN = r"(?P<endpoint_url>https?://[^/@?#]+)/(?P<bucket_name>[^/?#]+)/?(?P<location>[^?#]*)"
    _S3_PARTS = re.fullmatch(_S3_PATTERN, S3_URL)
    if not _S3_PARTS:
        _S3_VARIABLE = env_vars.source_variable("FULLBENCH_S3_URL")
        raise ImproperlyConfigured(f"{_S3_VARIABLE} must look like https://HOST/BUCKET, with no login in it.")
    _S3_KEY = {"access_key": env_vars.text("FULLBENCH_S3_KEY_ID"), "secret_key": env_vars.text("FULLBENCH_S3_SECRET")}
    if not all(_S3_KEY.values()):
        raise ImproperlyConfigured("FULLBENCH_S3_URL needs FULLBENCH_S3_KEY_ID and FULLBENCH_S3_SECRET.")
    STORAGES["default"] = {
        "BACKEND": "fullbench.host.s3_storage.Bucket",
        "OPTIONS": {
            **_S3_PARTS.groupdict(),
            **_S3_KEY,
            "region_name": env_vars.text("FULLBENCH_S3_REGION", "us-east-1"),
            "addressing_style": env_vars.choice("FULLBENCH_S3_ADDRESSING", "path", "virtual"),
        },
    }

# Mail

# Mail is queued, and a worker sends it as MAIL says: by SMTP, or else into files.
EMAIL_BACKEND = "fullbench.mail.outbox.QueueBackend"
MAIL = env_vars.email_url("EMAIL_URL")
_MAIL_DOMAIN = urlsplit(ORIGIN).hostname or "localhost"
DEFAULT_FROM_EMAIL = env_vars.text("FULLBENCH_MAIL_FROM", f"Fullbench <fullbench@{_MAIL_DOMAIN}>")

# Accounts

SIGN_UP = env_vars.choice("FULLBENCH_SIGN_UP", "open", "closed")
GITHUB_CLIENT_ID = env_vars.text("FULLBENCH_GITHUB_CLIENT_ID")
GITHUB_CLIENT_SECRET = env_vars.text("FULLBENCH_GITHUB_CLIENT_SECRET")
_GITHUB_SITE = env_vars.text("FULLBENCH_GITHUB_SIGN_IN_URL").rstrip("/")
SOCIALACCOUNT_PROVIDERS = {
    "github": {
        "APPS": [{"client_id": GITHUB_CLIENT_ID, "secret": GITHUB_CLIENT_SECRET}],
        "SCOPE": ["user:email"],
        **({"GITHUB_URL": _GITHUB_SITE} if _GITHUB_SITE else {}),
    }
}
SOCIALACCOUNT_ADAPTER = "fullbench.accounts.allauth_adapters.SocialAdapter"
ACCOUNT_ADAPTER = "fullbench.accounts.allauth_adapters.AccountAdapter"
ACCOUNT_FORMS = {"signup": "fullbench.accounts.allauth_adapters.SignUpForm"}
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "mandatory"
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[Fullbench] "
ACCOUNT_EMAIL_NOTIFICATIONS = ACCOUNT_LOGIN_ON_EMAIL_CONFIRMATION = ACCOUNT_REAUTHENTICATION_REQUIRED = True
ACCOUNT_DEFAULT_HTTP_PROTOCOL = urlsplit(ORIGIN).scheme or "http"
MFA_ADAPTER = "fullbench.accounts.allauth_adapters.TwoFactorAdapter"
MFA_TOTP_ISSUER = "Fullbench"
AUTHENTICATION_BACKENDS = [
    "django.contrib.auth.backends.ModelBackend",
    "allauth.account.auth_backends.AuthenticationBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
# Every process must see the counts that limit sign-ins. Only the queue's own figures can stay in memory.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "fullbench_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "local": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

# Django

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    *(["allauth.socialaccount.providers.github"] if GITHUB_CLIENT_ID else []),
    "django_htmx",
    "django_q",
    "fullbench",
    "fullbench.mail",
    "fullbench.ratelimits",
    "fullbench.workspaces",
    "fullbench.credits",
    "fullbench.agent_api",
    "fullbench.accounts",
    "fullbench.operations",
    "sandboxes",
    "mining",
    "benchmarks",
    "benchmarks.tasks",
    "benchmarks.runs",
    "benchmarks.evaluations",
    "benchmarks.suites",
    "publishing",
    "moderation",
]
MIDDLEWARE = [
    "fullbench.operations.monitoring.health_checks.middleware",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "fullbench.ratelimits.duplicate_forms.middleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "fullbench.urls"
WSGI_APPLICATION = "fullbench.wsgi.application"
AUTH_USER_MODEL = "workspaces.User"
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "benchmarks"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        # The QR code for two-factor sign-in is inline.
        "img-src": ["'self'", "data:"],
        # Browsers also apply this to the address that a form's response redirects to.
        "form-action": [
            "'self'",
            *([STRIPE_URL or "https://checkout.stripe.com"] if STRIPE_KEY else []),
            *([_GITHUB_SITE or "https://github.com"] if GITHUB_CLIENT_ID else []),
        ],
        "frame-ancestors": ["'none'"],
    }
}

# A wheel holds templates/ and static/ inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["fullbench.templatetags.pages"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [] if _ASSETS == _PACKAGE else [_ASSETS / "static"]

TIME_ZONE = "UTC"
USE_I18N = False

# Background jobs

# The queue carries only wake-ups, so its own time-out and redelivery are set never to interfere.
Q_CLUSTER = {
    "name": "quick",
    "orm": "default",
    "cache": "local",
    "workers": 2,
    "timeout": 2 * 86400,
    "retry": 7 * 86400,
    "max_attempts": 1,
    "ack_failures": True,
    "save_limit": -1,
    "queue_limit": 1,
    "bulk": 1,
    "catch_up": False,
    "log_level": "WARNING",
    "ALT_CLUSTERS": {"sandbox": {"workers": SLOTS, "scheduler": False}},
}

# Logs

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "format": "%(levelname)s %(name)s %(process)d %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    },
    "filters": {"private": {"()": "fullbench.util.logs.WithoutRequests"}},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            # The real stream, since `logs.capture_stderr` may have replaced sys.stderr by the time this is read.
            "stream": "ext://sys.__stderr__",
            "formatter": LOG_FORMAT,
            "filters": ["private"],
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django.request": {"level": "ERROR"},
        # Scanners try every host name, and the request's own line already shows the 400.
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "fullbench.notices": {"level": "INFO"},
        "fullbench.events": {"level": "INFO" if LOG_FORMAT == "json" else "WARNING"},
        # The A2A SDK would log each request that it cannot parse, with any key in it.
        "a2a.server.routes": {"level": "CRITICAL"},
    },
}
