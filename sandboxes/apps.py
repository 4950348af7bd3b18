"""Registers the sandboxes' doctor checks, worker capabilities and cache cleanup."""

from django.apps import AppConfig


class SandboxesConfig(AppConfig):
    name = "sandboxes"

    def ready(self) -> None:
        from fullbench import hooks
        from sandboxes import backends
        from sandboxes.diagnostics import capabilities, doctor

        hooks.doctor_checks.append(doctor.run_checks)
        hooks.worker_abilities.append(capabilities.worker_capabilities)
        hooks.after_cache_pruning.append(backends.clean_up_docker)
