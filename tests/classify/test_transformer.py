"""`TextureFeatures` follows scikit-learn's conventions, and treats each image independently."""

import pickle

import numpy as np
import pandas as pd
import pytest
import tifffile
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.utils import estimator_checks

import texcore as tc

#: These require a number of input columns, or a particular message about numeric input.
NUMERIC_CHECKS = (
    "check_estimator_sparse",
    "check_fit1d",
    "check_fit2d_predict1d",
    "check_n_features_in",
    "check_transformer_general",
)


def convert_to_images(rows):
    return [np.resize(np.abs(np.asarray(row, float)) * 80 % 256, (4, 4, 3)).astype(np.uint8) for row in rows]


class NumericAdapter(tc.TextureFeatures):
    """Converts each numeric row that scikit-learn's checks generate to an image."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.no_validation = True, True
        tags.input_tags.one_d_array = tags.input_tags.string = False
        return tags

    def fit(self, X, y=None):
        return super().fit(convert_to_images(X[:4]), y)

    def transform(self, X):
        return super().transform(convert_to_images(X))


def list_checks():
    checks = [check for _, check in estimator_checks.estimator_checks_generator(NumericAdapter("rgb-histogram"))]
    named_checks = {getattr(check.func, "func", check.func).__name__: check for check in checks}
    return [pytest.param(check, id=name) for name, check in named_checks.items() if not name.startswith(NUMERIC_CHECKS)]


@pytest.mark.parametrize("check", list_checks())
def test_sklearn_check_passes_on_images(check):
    check(NumericAdapter("rgb-histogram"))


@pytest.mark.parametrize(
    "name",
    [
        "check_estimator_cloneable",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_get_feature_names_out_error",
    ],
)
def test_sklearn_check_without_data_passes(name):
    getattr(estimator_checks, name)("TextureFeatures", tc.TextureFeatures())


def test_every_input_form_gives_the_features_of_extract(image_directory):
    dataset, transformer = tc.load_dataset(image_directory), tc.TextureFeatures("rgb-histogram")
    expected, rows = tc.extract(dataset, "rgb-histogram").values, [5, 0, 5, 11]
    paths, images = [str(dataset.paths[row]) for row in rows], [dataset.image(row) for row in rows]
    forms = paths, images, np.array(paths), pd.Series(paths), pd.DataFrame({"file": paths}), np.stack(images)
    for form in (*forms, [paths[0], images[1], images[2], paths[3]]):
        np.testing.assert_array_equal(transformer.fit_transform(form), expected[rows])
    np.testing.assert_array_equal(clone(transformer).transform(dataset), expected)


@pytest.mark.parametrize(("model", "width"), [("rgb-histogram", 512), ("lbp", 54)])
def test_feature_names_label_pandas_output(image_directory, model, width):
    dataset = tc.load_dataset(image_directory)
    table = pd.DataFrame({"file": dataset.paths, "weight": 1.0}, index=dataset.ids)
    columns = ColumnTransformer([("image", tc.TextureFeatures(model), ["file"])], remainder="passthrough")
    output = columns.set_output(transform="pandas").fit_transform(table)
    assert list(output) == [*(f"image__texturefeatures{index}" for index in range(width)), "remainder__weight"]
    assert output.index.equals(table.index)


def test_intensity_range_is_learned_in_fit(tmp_path):
    bright = np.random.RandomState(0).randint(0, 256, (32, 32)).astype(np.uint8)
    pixels, paths = [bright, bright // 8], [tmp_path / "bright.tif", tmp_path / "dark.tif"]
    for path, image in zip(paths, pixels, strict=True):
        tifffile.imwrite(path, (image * (4095 / 255)).round().astype(np.uint16))
    transformer = tc.TextureFeatures("rgb-histogram")
    expected = transformer.transform(pixels)
    for unfitted in (transformer, clone(transformer).fit(pixels)):
        with pytest.raises(tc.TexcoreError, match=r"intensity_range must be set.*dark\.tif"):
            unfitted.transform(paths)
    restored = pickle.loads(pickle.dumps(transformer.fit(paths)))
    np.testing.assert_array_equal(restored.transform(paths), expected)
    np.testing.assert_array_equal(restored.transform(paths[1:]), expected[1:])
    preset = tc.TextureFeatures("rgb-histogram", intensity_range=(0, 4095))
    np.testing.assert_array_equal(preset.fit_transform(paths[1:]), expected[1:])


def test_invalid_input_raises_descriptive_error(image_directory):
    cases = [
        (str(image_directory), "must be a list of images"),
        ([image_directory], "got the directory or table"),
        ([image_directory / "absent.png"], r"no file or directory.*absent\.png"),
        (np.zeros((5, 3)), r"1 column.*\(5, 3\)"),
        ([np.nan], "got float"),
        (np.zeros((2, 3, 8, 8), np.uint8), r"got uint8 \(3, 8, 8\)"),
        ([], "empty list"),
    ]
    for images, message in cases:
        with pytest.raises(tc.TexcoreError, match=message):
            tc.TextureFeatures("rgb-histogram").fit_transform(images)
