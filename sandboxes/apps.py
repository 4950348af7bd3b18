from django.apps import AppConfig


class SandboxesConfig(AppConfig):
    name = "sandboxes"

    def ready(self) -> None:
        from fullbench import registry
        from sandboxes import doctor

        registry.doctor_checks.append(doctor.examine)
