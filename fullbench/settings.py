"""Every setting, read from the environment. docs/settings.md describes them. Nothing here writes a file."""

import os
import re
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
import platformdirs

from fullbench.util.env_vars import choice, folder, items, keys, number, origin, service, source_variable, switch, text

django_stubs_ext.monkeypatch()

env = environ.Env()


DATA_DIR = folder("FULLBENCH_DATA_DIR", platformdirs.user_data_dir("fullbench"))
CACHE_DIR = folder("FULLBENCH_CACHE_DIR", platformdirs.user_cache_dir("fullbench"))
ORIGIN = origin("FULLBENCH_ORIGIN")
TRUSTED_PROXIES = items("FULLBENCH_TRUSTED_PROXIES") or items("FORWARDED_ALLOW_IPS")
OPERATOR = text("FULLBENCH_OPERATOR")
SLOTS = number("FULLBENCH_SLOTS", os.cpu_count() or 1)
WORKER_NAME = text("FULLBENCH_WORKER_NAME")
DRAIN_SECONDS = number("FULLBENCH_DRAIN_SECONDS", 3600, least=0)
CACHE_GB = number("FULLBENCH_CACHE_GB", 50)
LARGE_SANDBOX = switch("FULLBENCH_LARGE_SANDBOX", "on")
METRICS_TOKEN = text("FULLBENCH_METRICS_TOKEN")
LOG_FORMAT = choice("FULLBENCH_LOG_FORMAT", "text", "json")

# The quickstart's sample project has a host that cannot exist, and is read through a mirror like any other.
SAMPLE_HOST = "sample.invalid"
SAMPLE_DIR = DATA_DIR / "samples"
GIT_HOSTS = ["github.com", "gitlab.com", *(host.lower() for host in items("FULLBENCH_GIT_HOSTS"))]
GIT_MIRRORS = [*items("FULLBENCH_GIT_MIRRORS"), f"https://{SAMPLE_HOST}/={SAMPLE_DIR.as_uri()}/"]
FORGE_URLS = {"github": text("FULLBENCH_GITHUB_API_URL"), "gitlab": text("FULLBENCH_GITLAB_API_URL")}
FORGE_TOKENS = {"github": text("FULLBENCH_GITHUB_TOKEN"), "gitlab": text("FULLBENCH_GITLAB_TOKEN")}
_LORE = "" if "FULLBENCH_LORE_URL" in os.environ else "https://lore.kernel.org"
LORE_URL = text("FULLBENCH_LORE_URL", _LORE).rstrip("/").removesuffix("/all")
REPOSITORY_MB = number("FULLBENCH_REPOSITORY_MB", 2048)

SUITE_SECONDS = number("FULLBENCH_SUITE_SECONDS", 60)

SANDBOX = text("FULLBENCH_SANDBOX").lower()
DOCKER_BASE = text("FULLBENCH_DOCKER_BASE", "debian")
SANDBOX_UID = number("FULLBENCH_SANDBOX_UID", 60900)
DEBIAN_URL = text("FULLBENCH_DEBIAN_URL", "http://deb.debian.org/debian")
CONDA_CHANNEL = text("FULLBENCH_CONDA_CHANNEL", "conda-forge")
PYPI_URL = text("FULLBENCH_PYPI_URL", text("PIP_INDEX_URL", "https://pypi.org/simple"))
NPM_URL = text("FULLBENCH_NPM_URL", text("NPM_CONFIG_REGISTRY", "https://registry.npmjs.org")).rstrip("/")
PROVIDER_URLS = {
    "openai": text("FULLBENCH_OPENAI_URL"),
    "anthropic": text("FULLBENCH_ANTHROPIC_URL"),
    "openrouter": text("FULLBENCH_OPENROUTER_URL"),
    "copilot": text("FULLBENCH_COPILOT_URL"),
    "bedrock": text("FULLBENCH_BEDROCK_URL"),
    "azure": text("FULLBENCH_AZURE_URL"),
}
DOCKERFILES = switch("FULLBENCH_DOCKERFILES")
PRIVATE_HOSTS = [host.lower() for host in items("FULLBENCH_PRIVATE_HOSTS")]
STALL_SECONDS = number("FULLBENCH_STALL_SECONDS", 600)
PATIENCE_SECONDS = number("FULLBENCH_PATIENCE_SECONDS", 120, least=0)
DRAFT_MODEL = text("FULLBENCH_DRAFT_MODEL")
DRAFT_KEY = text("FULLBENCH_DRAFT_KEY")
DRAFT_BUDGET = number("FULLBENCH_DRAFT_BUDGET", 100)
DRAFT_ANTHROPIC_WORKSPACE = text("FULLBENCH_DRAFT_ANTHROPIC_WORKSPACE")

VALIDATION_CREDITS = number("FULLBENCH_VALIDATION_CREDITS", 0, least=0)
ATTEMPT_CREDITS = number("FULLBENCH_ATTEMPT_CREDITS", 0, least=0)
LARGE_VALIDATION_CREDITS = number("FULLBENCH_LARGE_VALIDATION_CREDITS", 4 * VALIDATION_CREDITS, least=0)
LARGE_ATTEMPT_CREDITS = number("FULLBENCH_LARGE_ATTEMPT_CREDITS", 4 * ATTEMPT_CREDITS, least=0)
MONTHLY_ATTEMPTS = number("FULLBENCH_MONTHLY_ATTEMPTS", 2000, least=0)
CONTACT = text("FULLBENCH_CONTACT")
STRIPE_KEY = text("FULLBENCH_STRIPE_KEY")
STRIPE_WEBHOOK_SECRET = text("FULLBENCH_STRIPE_WEBHOOK_SECRET")
STRIPE_URL = text("FULLBENCH_STRIPE_URL").rstrip("/")
CREDIT_CENTS = number("FULLBENCH_CREDIT_CENTS", 1)

MINIMUM_TASKS = number("FULLBENCH_MINIMUM_TASKS", 50)
MINIMUM_ENTRANTS = number("FULLBENCH_MINIMUM_ENTRANTS", 2)
MINIMUM_REPETITIONS = number("FULLBENCH_MINIMUM_REPETITIONS", 3)
RELEASE_REVIEW = switch("FULLBENCH_RELEASE_REVIEW")

ENCRYPTION_KEYS = keys("FULLBENCH_ENCRYPTION_KEYS")
SIGNING_KEY = text("FULLBENCH_SIGNING_KEY")
_SECRET_KEY = text("FULLBENCH_SECRET_KEY")
SECRET_KEY_FILE = None if _SECRET_KEY else DATA_DIR / "secrets" / "django.key"
if SECRET_KEY_FILE and os.path.isfile(SECRET_KEY_FILE) and os.access(SECRET_KEY_FILE, os.R_OK):
    _SECRET_KEY = SECRET_KEY_FILE.read_text(encoding="utf-8", errors="replace").strip()
# A random one lasts only until fullbench.secret_key has made the file, or has said what is wrong with it.
SECRET_KEY = _SECRET_KEY or secrets.token_urlsafe(50)
SECRET_KEY_FALLBACKS = items("FULLBENCH_OLD_SECRET_KEYS")

DEBUG = switch("FULLBENCH_DEBUG")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [urlsplit(ORIGIN).hostname])]
CSRF_TRUSTED_ORIGINS = [ORIGIN] if ORIGIN else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = ORIGIN.startswith("https://")
SECURE_SSL_HOST = urlsplit(ORIGIN).netloc or None
SECURE_HSTS_SECONDS = 365 * 86400 if SECURE_SSL_REDIRECT else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = switch("FULLBENCH_HSTS_PRELOAD")

_DATABASE = service(
    "DATABASE_URL", "postgres|postgresql|sqlite", env.db_url_config, "NAME", "postgres://USER:PASSWORD@HOST/NAME"
)
DATABASES = {"default": _DATABASE or {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "fullbench.sqlite3"}}
ONE_MACHINE = DATABASES["default"].get("ENGINE") == "django.db.backends.sqlite3"
if ONE_MACHINE:
    # A deferred transaction that starts to write fails at once under contention; an immediate one waits.
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL",
    }
else:
    # Each end gives up on a silent other within half a minute. Or a host that is cut off would keep its locks.
    _SILENCE = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
    _OF_THE_SERVER = " ".join(f"-c tcp_{name}={value}" for name, value in {**_SILENCE, "user_timeout": 25_000}.items())
    _TIMES = {**_SILENCE, "connect_timeout": 10, "tcp_user_timeout": 25_000, "options": _OF_THE_SERVER}
    DATABASES["default"]["OPTIONS"] = _TIMES | DATABASES["default"].get("OPTIONS", {})
DATABASES["default"] |= {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

STORAGES = {
    "default": {"BACKEND": "fullbench.host.storage.AtomicFileStorage", "OPTIONS": {"location": DATA_DIR / "files"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
S3_URL = text("FULLBENCH_S3_URL").rstrip("/")
if S3_URL:
    if not (_bucket := re.fullmatch(r"(https?://[^/@?#]+)/([^/?#]+)/?([^?#]*)", S3_URL)):
        _GIVEN_BY = source_variable("FULLBENCH_S3_URL")
        raise environ.ImproperlyConfigured(f"{_GIVEN_BY} must look like https://HOST/BUCKET, with no login in it.")
    _LOGIN = {"access_key": text("FULLBENCH_S3_KEY_ID"), "secret_key": text("FULLBENCH_S3_SECRET")}
    if not all(_LOGIN.values()):
        raise environ.ImproperlyConfigured("FULLBENCH_S3_URL needs FULLBENCH_S3_KEY_ID and FULLBENCH_S3_SECRET.")
    STORAGES["default"] = {
        "BACKEND": "fullbench.host.s3_storage.Bucket",
        "OPTIONS": {
            **dict(zip(("endpoint_url", "bucket_name", "location"), _bucket.groups(), strict=True)),
            **_LOGIN,
            "region_name": text("FULLBENCH_S3_REGION", "us-east-1"),
            "addressing_style": choice("FULLBENCH_S3_ADDRESSING", "path", "virtual"),
        },
    }

# Mail is queued, and a worker sends it as MAIL says: by SMTP, or else into files.
EMAIL_BACKEND = "fullbench.mail.outbox.Queue"
MAIL = service(
    "EMAIL_URL", r"smtps?|smtp\+(tls|ssl)", env.email_url_config, "EMAIL_HOST", "smtp+tls://USER:PASSWORD@HOST:587"
)
DEFAULT_FROM_EMAIL = text("FULLBENCH_MAIL_FROM", f"Fullbench <fullbench@{urlsplit(ORIGIN).hostname or 'localhost'}>")

SIGN_UP = choice("FULLBENCH_SIGN_UP", "open", "closed")
GITHUB_CLIENT_ID = text("FULLBENCH_GITHUB_CLIENT_ID")
GITHUB_CLIENT_SECRET = text("FULLBENCH_GITHUB_CLIENT_SECRET")
_GITHUB_SITE = text("FULLBENCH_GITHUB_SIGN_IN_URL").rstrip("/")
SOCIALACCOUNT_PROVIDERS = {
    "github": {
        "APPS": [{"client_id": GITHUB_CLIENT_ID, "secret": GITHUB_CLIENT_SECRET}],
        "SCOPE": ["user:email"],
        **({"GITHUB_URL": _GITHUB_SITE} if _GITHUB_SITE else {}),
    }
}
SOCIALACCOUNT_ADAPTER = "fullbench.accounts.allauth_adapters.SocialAdapter"
ACCOUNT_ADAPTER = "fullbench.accounts.allauth_adapters.Adapter"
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
    "fullbench.operations",
    "sandboxes",
    "mining",
    "benchmarks",
    "benchmarks.tasks",
    "benchmarks.runs",
    "benchmarks.evaluations",
    "publishing",
    "moderation",
]
MIDDLEWARE = [
    "fullbench.operations.monitoring.probes.middleware",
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
        # Browsers apply this to where a form's answer redirects, too.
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
            # The real one: `logs.gather_strays` may have replaced sys.stderr when Django sets logging up again.
            "stream": "ext://sys.__stderr__",
            "formatter": LOG_FORMAT,
            "filters": ["private"],
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django.request": {"level": "ERROR"},
        # Scanners ask by every name. The request's own line has the 400.
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "fullbench.notices": {"level": "INFO"},
        "fullbench.events": {"level": "INFO" if LOG_FORMAT == "json" else "WARNING"},
        # It would log each request that it cannot parse, with any key in it.
        "a2a.server.routes": {"level": "CRITICAL"},
    },
}
