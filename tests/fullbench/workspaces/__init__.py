"""Tests of teams, invitations, API tokens and provider keys."""
