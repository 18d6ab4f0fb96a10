"""Reads /metrics with Prometheus's own parser."""

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, body):
        families = text_string_to_metric_families(body.decode())
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The value of the one sample with this name and at least these labels, or None."""
        values = [
            sample.value
            for sample in self.samples
            if sample.name == f"workly_{name}" and labels.items() <= sample.labels.items()
        ]
        assert len(values) <= 1, values
        return values[0] if values else None


def scrape(api):
    response = api.get("/metrics")
    assert response.status == 200, response
    return Scrape(response.body)
