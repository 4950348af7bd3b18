"""The shell scripts that start services in a sandbox. `services.sh` runs one of the others for each service."""
