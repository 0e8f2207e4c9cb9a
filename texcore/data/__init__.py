"""Images, data sets and their splits."""

from texcore.data.benchmarks import BENCHMARKS, dataset_title
from texcore.data.dataset import Dataset, Split
from texcore.data.download import fetch
from texcore.data.images import read_image
from texcore.data.leakage import format_split_summary, list_leaked_images
from texcore.data.loading import DataSource, load_dataset

__all__ = [
    "BENCHMARKS",
    "DataSource",
    "Dataset",
    "Split",
    "dataset_title",
    "fetch",
    "format_split_summary",
    "list_leaked_images",
    "load_dataset",
    "read_image",
]
