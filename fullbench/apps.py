from django.apps import AppConfig


class FullbenchConfig(AppConfig):
    name = "fullbench"

    def ready(self) -> None:
        from fullbench import doctor, registry

        registry.doctor_checks.append(doctor.examine)
