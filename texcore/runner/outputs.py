"""Display a notebook's results and save them in the run directory.

Each displayed output carries a ``Block`` in its metadata, from which the report is built.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML, Image, display

from texcore.files import write_csv
from texcore.runner.latex import to_latex
from texcore.runner.manifest import TableLayout
from texcore.runner.predictions import Predictions, encode_predictions
from texcore.runner.project import PDF_VARIABLE, leave_notebook_directory
from texcore.runner.saved_tables import STAGED_TABLES, VERDICT_KEYS, VERDICTS_FILE, read_cells
from texcore.runner.sections import Block
from texcore.runner.templating import remove_code_marks, render_sentence
from texcore.runner.writing import copy_without_replacing, render_figure, write_file
from texcore.status import DEMO_DATASETS, Coverage, NotRun

DEMO_NOTICE = "Demo result: small stand-in data and models, not evidence on a paper's claims"
_VERDICT_COLUMNS = ["id", "source", "claim", "rule", "basis", "evidence", "verdict", "next_step"]
#: Prevents Jupyter from typesetting dollar signs in user text as mathematics.
_NO_MATHJAX = 'class="tex2jax_ignore mathjax_ignore"'
_STYLE = """<style>
table.texcore thead th[colspan] { text-align: center; border-bottom: 1px solid #999; }
table.texcore-prose :is(th, td) { text-align: left !important; vertical-align: top !important; }
</style>"""


class Outputs:
    """Display tables and figures, and save them in a run directory.

    Parameters
    ----------
    notebook : str
        The notebook's file name without its suffix.
    folder : str
        The run directory. If it is empty, nothing is saved.
    demo : bool
        Label the results of built-in data as demo results.
    sources : iterable, optional
        The notebook's main data sets, as its parameters name them. If any is not built in, an output is labelled only
        if its own data sets are built in.

    Notes
    -----
    In a project's ``notebooks/`` directory, where JupyterLab starts its kernels, this changes the working directory to
    the project's root. A relative path then means the same as it does for ``texcore run``.
    """

    def __init__(self, notebook: str, folder: str, demo: bool, *, sources: Iterable[object] = ()) -> None:
        leave_notebook_directory()
        self.notebook = notebook
        self.folder = Path(folder).expanduser().absolute() if folder else None
        self.demo = demo and all(map(_is_demo_dataset, sources))
        self._labels_demo_datasets = demo
        self._latest_datasets: Mapping[str, Any] = {}
        self._manifest_sections: dict[str, dict[str, object]] = {"tables": {}}
        self._slug_counts = Counter[str]()

    def save(self, name: str, table: pd.DataFrame, keys: Sequence[str], timings: Sequence[str] = ()) -> None:
        """Write a tidy table. ``keys`` identify its rows, and ``timings`` are the columns that vary between runs."""
        file = f"tables/{self.notebook}/{name}.csv"
        self._save_table(file, table)
        self.record({"tables": {file: TableLayout(keys=list(keys), timings=list(timings))}})

    def save_verdicts(self, caption: str, table: pd.DataFrame) -> None:
        """Display verdicts, and save them for ``load_verdicts``.

        ``table`` has the columns id, source, claim, rule, basis, evidence and verdict, and optionally next_step.
        """
        table = table if "next_step" in table else table.assign(next_step="")
        self.save("verdicts", table[_VERDICT_COLUMNS], keys=VERDICT_KEYS)
        self._display_table(
            caption, _condense_claims(table.drop(columns="rule")), Block(kind="table", has_verdicts=True), wrap=True
        )

    def load_verdicts(self, notebook: str) -> pd.DataFrame | None:
        """Return the table that ``notebook`` passed to ``save_verdicts`` in this run, as text, or None if absent.

        If those verdicts are not demo results, this notebook's later outputs are not labelled as such either.
        """
        if not self.folder:
            return None
        tables = STAGED_TABLES if (self.folder / STAGED_TABLES).is_dir() else "tables"
        path = self.folder / tables / notebook / VERDICTS_FILE
        if not path.is_file():
            return None
        table = read_cells(path)
        self.demo &= "scale" in table
        return table.reindex(columns=_VERDICT_COLUMNS, fill_value="")

    def save_predictions(self, predictions: Predictions, name: str = "predictions") -> None:
        """Keep the predictions with which ``texcore diff`` tests whether an accuracy changed by more than chance.

        ``predictions`` maps (data set, model) to a table with the columns id, label and predicted, and optionally
        classifier, split, train_size and group. ``Study.predictions`` is such a mapping.
        """
        if self.folder and predictions:
            file = f"tables/{self.notebook}/{name}.csv.xz"
            self._save_file(file, encode_predictions(predictions))
            self.record({"predictions": {file: {"rows": sum(map(len, predictions.values()))}}})

    def file(self, name: str) -> Path:
        """Return the path for any other output file: below ``files/``, or in the working directory outside a run."""
        return self.folder / "files" / self.notebook / name if self.folder else Path(name)

    def save_file(self, name: str, write: Callable[[Path], object]) -> Path:
        """Save the file that ``write`` creates at the path that it is given, and return its absolute path.

        That is ``file(name)`` with a hash of the content before the suffix, so it never replaces a different file.
        """
        with TemporaryDirectory() as directory:
            write(temporary_path := Path(directory, Path(name).name))
            return copy_without_replacing(temporary_path, self.file(name)).absolute()

    def show(self, caption: str, table: pd.DataFrame) -> None:
        """Display a table, and save it as LaTeX."""
        self._display_table(caption, table, Block(kind="table"), wrap=False)

    def show_tables(self, tables: Mapping[str, pd.DataFrame]) -> None:
        """Call ``show`` for each caption and table in ``tables``."""
        for caption, table in tables.items():
            self.show(caption, table)

    def claims(self, caption: str, table: pd.DataFrame) -> None:
        """Display a table from ``papers.claims.format_claim_table``."""
        block = Block(kind="claims", rows=table.reset_index().to_dict("records"))
        self._display_table(caption, _condense_claims(table.reset_index()), block, wrap=True)

    def say(self, sentences: Iterable[str], *, headline_rank: int | None = None) -> None:
        """Display findings. The report also collects each ``NotRun``.

        The report's first screen has the three findings of each paper with the lowest ``headline_rank``.
        """
        if sentences := list(sentences):
            block = Block(kind="sentences", sentences=list(map(str, sentences)))
            if reasons := [sentence.reason for sentence in sentences if isinstance(sentence, NotRun)]:
                block["not_run"] = reasons
            if headline_rank is not None:
                block["headline_rank"] = headline_rank
            self._display_block(_format_list(sentences), block)

    def figure(
        self,
        name: str,
        axes: Any,
        *,
        caption: str = "",
        dataset: str | Iterable[object] = "",
        sample_size: str = "",
        data: pd.DataFrame | str | None = None,
        headline_rank: int | None = None,
        pixels: bool = False,
    ) -> None:
        """Display and save a figure.

        Parameters
        ----------
        name : str
            The file name, without a suffix.
        axes : Axes or array of Axes
        caption : str
            What the figure shows, as plain text.
        dataset : str or iterable
            Its data sets, or their names.
        sample_size : str
            N with its unit, such as "1,000 images".
        data : DataFrame or str, optional
            The plotted values, which are saved as CSV beside the figure; or the name of a table passed to ``save``.
        headline_rank : int, optional
            The report's first screen has the figure of each paper with the lowest rank.
        pixels : bool
            The figure shows a data set's images, so it is saved in ``pictures/``, which is never shared.
        """
        figure = np.ravel(axes)[0].figure
        if caption and not dataset:  # by default, a figure shows the data of the latest study
            dataset = list(self._latest_datasets)
            sample_size = sample_size or _format_image_counts(self._latest_datasets)
        datasets = [dataset] if isinstance(dataset, str) else dataset
        dataset_names = list(dict.fromkeys(str(getattr(item, "name", item)) for item in datasets))
        if is_demo := self._is_demo_result(dataset_names):
            figure.suptitle(DEMO_NOTICE, size=8, color="#666666", wrap=True)
        png = render_figure(axes)
        stem = f"{'pictures' if pixels else 'figures'}/{self.notebook}/{name}"
        alt_text = caption or re.sub(r"(?<=[a-z])(?=\d)|_", " ", name).capitalize()
        block = Block(kind="figure", file=f"{stem}.png", width=round(96 * figure.get_figwidth()), alt=alt_text)
        block["caption"] = caption
        block["dataset"] = ", ".join(dataset_names)
        block["demo"] = is_demo
        block["sample_size"] = str(sample_size)
        if isinstance(data, str):
            block["data_file"] = f"tables/{self.notebook}/{data}.csv"
        elif data is not None:
            block["data_file"] = f"figures/{self.notebook}/{name}.csv"
            self._save_table(block["data_file"], data.reset_index(drop=not any(data.index.names)))
        if headline_rank is not None:
            block["headline_rank"] = headline_rank
        if figure.get_gid() == "placeholder":
            block["placeholder"] = True
        self._display_block(Image(png, width=block["width"], metadata={"alt": alt_text}), block)
        self._save_file(f"{stem}.png", png)
        if os.environ.get(PDF_VARIABLE):
            self._save_file(f"{stem}.pdf", render_figure(axes, "pdf"))

    def coverage(self, records: Iterable[Coverage]) -> None:
        """Display how much of the paper this notebook measured. The report lists the rest as not run."""
        records = list(records)
        stored = [
            asdict(record)
            | {key: int(getattr(record, key)) for key in ("covered_count", "total_count")}
            | {key: list(map(str, getattr(record, key))) for key in ("covered", "missing", "stand_ins")}
            for record in records
        ]
        sentences = [f"{record.part}: this run covers {record.format_share()}." for record in records]
        self._display_block(_format_list(sentences), Block(kind="coverage", records=stored))

    def inputs(self, provenance: Mapping[str, Mapping[str, object]], skipped: pd.DataFrame, part: str = "") -> None:
        """Record a study's ``provenance``, and list the unreadable images that it ``skipped``, if any."""
        self.record(provenance)
        if len(skipped):
            self.save(f"skipped_{part}" if part else "skipped", skipped, keys=["dataset", "id"])
            self.show("Unreadable images that were left out", skipped)

    def record(self, provenance: Mapping[str, Mapping[str, object]]) -> None:
        """Add to this notebook's manifest entry, by section: for example, the hashes of its data and weights."""
        self._latest_datasets = provenance.get("data", self._latest_datasets)
        for section, entries in provenance.items():
            self._manifest_sections.setdefault(section, {}).update(entries)
        self._save_file(f".{self.notebook}.json", json.dumps(self._manifest_sections))

    def _display_table(self, caption: str, table: pd.DataFrame, block: Block, *, wrap: bool) -> None:
        slug = re.sub(r"[^a-z0-9]+", "_", re.split(r"[:;,(]", caption)[0].lower())[:60].strip("_")
        self._slug_counts[slug] += 1
        suffix = f"_{self._slug_counts[slug]}" if self._slug_counts[slug] > 1 else ""
        file = f"latex/{self.notebook}/{slug}{suffix}.tex"
        block["demo"] = self._is_demo_result(list(table.get("dataset", ())))
        html = "None."
        if len(table):
            cells = table.apply(_format_column)
            show_index = not pd.api.types.is_integer_dtype(table.index)
            html = cells.to_html(index=show_index, border=0, classes="texcore-prose" if wrap else "texcore")
            if self.folder:
                latex_caption = f"{caption}. {DEMO_NOTICE}." if block["demo"] else caption
                self._save_file(
                    file, to_latex(cells, remove_code_marks(latex_caption), show_index=show_index, wrap=wrap)
                )
        if block["kind"] == "table":
            block["html"] = re.sub(r">\s+<", "><", html)
        notice = f"<br><em>{escape(DEMO_NOTICE)}.</em>" if block["demo"] else ""
        page = f"<div {_NO_MATHJAX}>{_STYLE}<p><b>{render_sentence(caption)}</b>{notice}</p>{html}</div>"
        self._display_block(HTML(page), {**block, "caption": caption, "file": file})

    def _display_block(self, output: HTML | Image, block: Block) -> None:
        display(output, metadata={"texcore": {"demo": self.demo, **block}})

    def _save_table(self, file: str, table: pd.DataFrame) -> None:
        if self.folder:
            row_flags = [self._is_demo_result([name]) for name in table.get("dataset", ())]
            if self.demo or any(row_flags):
                table = table.assign(scale="demo result" if self.demo else np.where(row_flags, "demo result", ""))
            write_csv(table, self.folder / file)

    def _is_demo_result(self, dataset_names: Sequence[object]) -> bool:
        has_only_demo_data = bool(dataset_names) and all(map(_is_demo_dataset, dataset_names))
        return self.demo or (self._labels_demo_datasets and has_only_demo_data)

    def _save_file(self, file: str, content: bytes | str) -> None:
        if self.folder:
            write_file(self.folder / file, content)


def _is_demo_dataset(source: object) -> bool:
    """``source`` is a parameter's value or a data set's name. A subset's name has its size in parentheses."""
    name = source.get("source") if isinstance(source, Mapping) else source
    return isinstance(name, str) and name.lower().partition(" (")[0] in DEMO_DATASETS


def _format_image_counts(datasets: Mapping[str, Any]) -> str:
    """Format the ``data`` section of a study's provenance."""
    counts = {
        name: entry["images"] for name, entry in datasets.items() if isinstance(entry, Mapping) and "images" in entry
    }
    if len(datasets) == 1:
        return "".join(f"{count:,} images" for count in counts.values())
    return ", ".join(f"{count:,} images ({name.partition(' (')[0]})" for name, count in counts.items())


def _condense_claims(table: pd.DataFrame) -> pd.DataFrame:
    """Join the columns of a verdict table into two, which fit a page. The rule is kept if ``table`` has it."""
    table = table.astype(str)
    claims = table["claim"] + (" Rule: " + table["rule"] if "rule" in table else "")
    evidence = (table["evidence"] + " " + table.get("next_step", "")).str.strip()
    verdicts = table["basis"].str.capitalize() + ": " + table["verdict"]
    columns = {"claim": claims, "verdict and evidence": verdicts + ". " + evidence}
    return pd.DataFrame(columns).reset_index(drop=True).map(remove_code_marks)


def _format_list(sentences: Iterable[str]) -> HTML:
    items = "".join(f"<li>{render_sentence(sentence)}</li>" for sentence in sentences)
    return HTML(f"<ul {_NO_MATHJAX}>{items}</ul>")


def _format_column(column: pd.Series) -> pd.Series:
    """Format floats with one precision: the fewest decimals that they need, up to 4 (2 from 10, and 1 from 100)."""
    numbers = [value for value in column if isinstance(value, float) and np.isfinite(value)]
    magnitude = max(map(abs, numbers), default=0)
    max_decimals = 4 if magnitude < 10 else 2 if magnitude < 100 else 1
    decimals = max((len(f"{value:.{max_decimals}f}".rstrip("0").partition(".")[2]) for value in numbers), default=0)
    return column.astype(object).map(
        lambda cell: "–" if pd.isna(cell) else f"{cell:.{decimals}f}" if isinstance(cell, float) else str(cell)
    )
