"""What /metrics shows.

catalog     every metric's name, type and labels
meter       what one process has counted
gauges      what is read from the database for each scrape
board       the sum over the processes of one server
exposition  Prometheus's text format
"""

from workly.metrics.board import Board
from workly.metrics.exposition import CONTENT_TYPE
from workly.metrics.gauges import Gauges, QueueGauges, ScheduleGauges
from workly.metrics.meter import Meter

__all__ = ["CONTENT_TYPE", "Board", "Gauges", "Meter", "QueueGauges", "ScheduleGauges"]
