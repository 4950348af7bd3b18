from django.apps import AppConfig


class SandboxesConfig(AppConfig):
    name = "sandboxes"

    def ready(self) -> None:
        from fullbench import registry
        from sandboxes import abilities, backends, doctor

        registry.doctor_checks.append(doctor.examine)
        registry.abilities.append(abilities.of_a_worker)
        registry.after_trimming.append(backends.clear_leftovers)
