"""``tc.align`` and ``texcore align``, on users' tables and on the public judgements."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import savemat
from typer.testing import CliRunner

import texcore as tc
from tests.support.commands import invoke_command
from tests.support.triplets import write_grey_triplets
from texcore.cli import app
from texcore.data.judgements import JUDGEMENTS
from texcore.files import get_data_directory
from texcore.psychophysics.benchmark import load_triplets
from texcore.psychophysics.triplet_predictors import COLOUR, COORDINATES, LOWER_CEILING, UPPER_CEILING
from texcore.psychophysics.triplets import ROLES, VOTES
from texcore.status import Status

NETWORK = {"model": "test_resnet", "weights": "random", "name": "network"}


@pytest.fixture
def rows(tmp_path):
    return write_grey_triplets(tmp_path)


@pytest.fixture
def write_table(tmp_path):
    def write_rows(rows, **options):
        rows.to_csv(tmp_path / "greys.csv", index=False, **options)
        return tmp_path / "greys.csv"

    return write_rows


def load_source(source, **options):
    return load_triplets(source, **{"draws": 1, "seed": 0, "download": False} | options)


def test_every_spelling_of_a_choice_gives_one_table(rows, write_table):
    expected, is_first = load_source(write_table(rows)).table, rows["choice"] == "first"
    assert expected[VOTES].to_numpy().sum() == 60
    variants = [
        rows.assign(choice=np.where(is_first, 1.0, 2.0)),
        rows.assign(choice=rows["first"].where(is_first, rows["second"])),
        rows.drop(columns="choice").assign(first_votes=is_first * 1, second_votes=~is_first * 1.0),
        rows.assign(first=rows["second"], second=rows["first"], choice=np.where(is_first, "Second ", "FIRST")),
        rows.assign(reference=".\\" + rows["reference"].str.replace("/", "\\"), observer="").rename(columns=str.title),
    ]
    for variant in variants:
        assert_frame_equal(load_source(write_table(variant, sep=";")).table, expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"choice": "0"}, r"choice must be first, second, 1, 2, .* got '0' \(row 5\)"),
        ({"choice": ""}, r"choice must be .* got '' \(row 5\)"),
        ({"first": "images/absent.png"}, r"first must be an image file.* got 'images/absent.png' \(row 5\)"),
        ({"second": ""}, r"second must be an image file.* got '' \(row 5\)"),
        ({"first": "images/0.png"}, r"first must differ from reference.* \(row 5\)"),
        ({"observer": "A"}, r"observer must be filled in every row.* \(row 2\)"),
        ({"participant": "A"}, "participant must be filled in every row"),
        ({"split": "fold 1"}, "split must be train, val or test"),
        ({"first_votes": "2"}, "either the column choice, or first_votes and second_votes"),
    ],
)
def test_invalid_cell_is_reported_with_file_and_row(rows, write_table, cells, message):
    for name, cell in cells.items():
        rows.loc[3, name] = cell
    with pytest.raises(tc.TexcoreError, match=rf"greys\.csv.*{message}"):
        load_source(write_table(rows))


@pytest.mark.parametrize("count", ["-1", "1.5", "1,000", ""])
def test_invalid_vote_count_is_rejected(rows, write_table, count):
    with pytest.raises(tc.TexcoreError, match="second_votes must be a whole number"):
        load_source(write_table(rows.drop(columns="choice").assign(first_votes=1, second_votes=count)))


def test_table_without_enough_rows_is_rejected(rows, write_table):
    for table, message in [(rows[:0], "only a header"), (rows[:4], "at least 5"), (rows.assign(split="val"), "test")]:
        with pytest.raises(tc.TexcoreError, match=message):
            load_source(write_table(table))
    with pytest.raises(tc.TexcoreError, match="Did you mean 'material-triplets'"):
        load_source("material-triplet")


def test_align_scores_each_observer_layer_and_pair_of_models(rows, write_table):
    contrary = rows.assign(choice=rows["choice"].map({"first": "second", "second": "first"}))
    table = pd.concat([rows.assign(observer="007"), rows.assign(observer="NA"), contrary.assign(observer="c")])
    result = tc.align([NETWORK, "rgb-histogram"], write_table(table.assign(subset="greys")))
    frozen = result.summary.query("method != 'linear map'").set_index("model")
    assert frozen.loc[[COLOUR, LOWER_CEILING, UPPER_CEILING], "agreement"].tolist() == pytest.approx(
        [2 / 3, 1 / 3, 2 / 3]
    )
    assert frozen.at[COLOUR, "majority"] == 1
    observers = result.observers[result.observers["model"] == COLOUR].set_index("observer")
    assert observers["agreement"].to_dict() == {"007": 1, "NA": 1, "c": 0}
    assert result.subsets["agreement"].tolist() == result.summary["agreement"].tolist()
    expected_layers = [
        *tc.extract([write_table(rows).parent / "images"], "test_resnet", weights="random", layers="all")
    ]
    assert result.layers["layer"].tolist() == [*expected_layers, "output"]
    difference = frozen.at["network", "agreement"] - frozen.at["rgb-histogram", "agreement"]
    assert result.comparisons["difference"].iloc[0] == pytest.approx(difference)


def test_unreadable_image_is_named(rows, write_table, tmp_path):
    (tmp_path / "images/40.png").write_bytes(b"damaged")
    with pytest.raises(tc.UnreadableImagesError, match=r"(?s)40\.png.*remove its rows"):
        tc.align("rgb-histogram", write_table(rows))


def test_command_writes_tables_and_keeps_users_files(rows, write_table, tmp_path):
    arguments = ["align", "--model", "rgb-histogram", "--data", write_table(rows), "-o"]
    output = invoke_command(*arguments, tmp_path / "results")
    assert "Not run: greys.csv has no noise ceiling" in output
    summary = pd.read_csv(tmp_path / "results/summary.csv").set_index("model")
    assert summary.at[COLOUR, "agreement"] == 1
    assert len(list(tmp_path.glob("results/[!.]*"))) == 7
    (tmp_path / "results/layers.csv").write_text("edited")
    result = CliRunner().invoke(app, list(map(str, [*arguments, tmp_path / "results"])))
    assert "would overwrite layers.csv" in str(result.exception)
    assert (tmp_path / "results/layers.csv").read_text() == "edited"


def test_missing_data_is_not_run_and_replaces_no_scores(rows, write_table, tmp_path):
    arguments = ["align", "--model", "rgb-histogram", "-o", str(tmp_path / "results")]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 2
    assert "run `texcore data fetch victor-lab-all`" in result.output
    assert pd.read_csv(tmp_path / "results/summary.csv")["status"].tolist() == [Status.NOT_RUN] * 2
    invoke_command(*arguments, "--no-linear-map", "--data", write_table(rows))
    assert "is kept as it was" in str(CliRunner().invoke(app, arguments).exception)
    assert COLOUR in (tmp_path / "results/summary.csv").read_text()


def serve_files(server, name, files, **changes):
    """Return the data set ``name``, with its files replaced by ``files`` on ``server``."""
    server.files |= {f"/{name}/{file}": content for file, content in files.items()}
    checksums = {file: (file, hashlib.sha256(content).hexdigest()) for file, content in files.items()}
    return replace(JUDGEMENTS[name], url=f"{server.url}/{name}", files=checksums, **changes)


def test_material_triplets_are_fetched_verified_and_read(server, monkeypatch):
    train = {"answers": [[0, 2, 1]], "agreement": [[3, 1]]}
    test = {"answers": [[1, 0, 2]], "agreement": [[2, 2]]}
    files = {f"answers_processed_{name}.json": json.dumps(x).encode() for name, x in [("train", train), ("test", test)]}
    files |= {f"images/{name}.jpg": name.encode() for name in ("chrome", "chrome-steel", "brass")}
    monkeypatch.setitem(JUDGEMENTS, "material-triplets", serve_files(server, "material-triplets", files))
    server.files["/material-triplets/images/brass.jpg"] = b"altered"
    with pytest.raises(tc.NotAvailableError, match=r"brass\.jpg does not match the checksum"):
        load_source("material-triplets", download=True)
    with pytest.raises(tc.NotAvailableError, match="not downloaded"):
        load_source("material-triplets")
    server.files["/material-triplets/images/brass.jpg"] = b"brass"
    assert "complete: 5 files" in invoke_command("data", "fetch", "material-triplets")
    assert len(server.requests["/material-triplets/images/chrome.jpg"]) == 1
    triplets = load_source("material-triplets")
    assert triplets.images.classes == ["brass.jpg", "chrome-steel.jpg", "chrome.jpg"]
    assert triplets.table[["is_test", *ROLES, *VOTES]].to_numpy().tolist() == [[0, 0, 1, 2, 1, 3], [1, 1, 0, 2, 2, 2]]
    (get_data_directory() / "material-triplets/answers_processed_test.json").write_text("{")
    with pytest.raises(tc.NotAvailableError, match=r"answers_processed_test\.json is damaged"):
        load_source("material-triplets")


def test_victor_sets_are_fetched_and_share_their_textures(server, monkeypatch, tmp_path):
    def encode_choices(names):
        savemat(tmp_path / "file.mat", {"stim_list": names, "responses": [[1.0, 2, 3, 1, 4]]})
        return (tmp_path / "file.mat").read_bytes()

    base = serve_files(server, "victor-lab", {"x_choices_AB_1.mat": encode_choices(["rand", "bp0200", "cp0600"])})
    files = {"y_choices_CD_1.mat": encode_choices(["rand", "bp0000cp0600", "bp0450cm0450", " "])}
    monkeypatch.setitem(JUDGEMENTS, "victor-lab-all", serve_files(server, "victor-lab-all", files, base=base))
    triplets = load_source("victor-lab-all", draws=2, download=True)
    assert triplets.images.classes == ["bp0200", "bp0450cm0450", "cp0600", "rand"]
    assert len(triplets.images) == 8
    assert triplets.coordinates.tolist() == [[0.2, 0], [0.45, -0.45], [0, 0.6], [0, 0]]
    expected = [["x", "AB", 3, 0, 2, 3, 1], ["y", "CD", 3, 1, 2, 1, 3]]
    assert triplets.table.drop(columns="is_test").to_numpy().tolist() == expected


def test_public_files_are_pinned_and_listed_once():
    checksums = [checksum for source in JUDGEMENTS.values() for _, checksum in source.files.values()]
    assert len(set(checksums)) == len(checksums) == 4 + 11 + 102 + 1
    assert {len(checksum) for checksum in checksums} == {64}
    assert {len(source.url.split("/")[5]) for source in JUDGEMENTS.values()} == {40}


def test_real_victor_judgements_follow_the_coordinates(real_data, monkeypatch):
    monkeypatch.setenv("TEXCORE_DATA", str(real_data))
    summary = tc.align([], "victor-lab", draws=1).summary.set_index("model")
    assert set(summary["judgements"]) == {112_000}
    agreements = summary.loc[[COORDINATES, LOWER_CEILING, UPPER_CEILING], "agreement"]
    assert agreements.tolist() == pytest.approx([0.675, 0.709, 0.752], abs=0.001)
