"""The metrics by the names that callers give."""

from exactann.metrics.cosine import COSINE
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.inner_product import INNER_PRODUCT
from exactann.metrics.metric import Metric

METRICS: dict[str, Metric] = {metric.name: metric for metric in (EUCLIDEAN, COSINE, INNER_PRODUCT)}


def metric_named(name: str) -> Metric:
    if not isinstance(name, str) or name not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}; got {name!r}")
    return METRICS[name]
