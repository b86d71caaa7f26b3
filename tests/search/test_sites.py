"""Labels and indices name the same points, after any deletions."""

import numpy as np

from exactann.search.sites import UNBROKEN


def test_labels_and_indices_agree_with_a_plain_list():
    for deletions in ([], [[0]], [[1, 2], [0, 4]], [[], [3]], [[0, 1, 2]]):
        numbering, indices, given = UNBROKEN, [0, 1, 2], 3
        for gone in deletions:
            kept = [label for label, index in enumerate(indices) if index not in gone]
            numbering = numbering.keeping(np.array(kept, int), len(indices))
            indices = [*(indices[label] for label in kept), given, given + 1]
            given += 2
        labels = np.arange(len(indices))
        assert numbering.indices(labels).tolist() == indices
        assert numbering.labels(np.arange(given)).tolist() == [
            indices.index(i) if i in indices else -1 for i in range(given)
        ]
        assert numbering.by_label(np.arange(given)).tolist() == indices
