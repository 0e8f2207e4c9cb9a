"""Write a command's output without losing a user's file."""

from texcore.output_directory.replacement import check_output_file, replace_outputs

__all__ = ["check_output_file", "replace_outputs"]
