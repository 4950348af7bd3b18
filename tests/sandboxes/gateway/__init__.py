"""Tests of the gateway, with the scripted provider behind it."""
