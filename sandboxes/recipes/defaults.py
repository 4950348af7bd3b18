from django.conf import settings

from sandboxes import images


class Ordinary:
    """What every recipe but the kernel's has in common. `Recipe` says what each means."""

    max_files = 30
    max_lines = 1500
    suite_seconds: int = settings.SUITE_SECONDS
    is_large = False
    has_mailing_lists = False
    breaks_by_hunk = False
    from_base: tuple[str, ...] = ()
    image = images.BASE_IMAGE
