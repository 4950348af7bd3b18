"""Tests in real Chromium: accessibility, the keyboard, and what app.js does."""
