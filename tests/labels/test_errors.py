import numpy as np

from awnet_monai.io.labels.reader import Labels


def row(text):
    return np.array([letter == "x" for letter in text])


def test_errors_are_pooled_over_the_labelled_structures_where_they_are_known():
    labels = Labels({"liver": row("xx....."), "spleen": row("....x..")}, {"liver": row("...x...")})
    found = {"liver": row(".xxx..."), "spleen": row("....xx."), "unlabelled": row("......x")}
    np.testing.assert_array_equal(labels.against(found), [row(".x..x.."), row("..x..x."), row("x......")])
