"""Profiles, notebook execution, run directories and the report. This package imports no scientific code."""
