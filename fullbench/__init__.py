"""What every app stands on: settings, the command line, workspaces and jobs."""
