"""Prints what ttnn-visualizer's own readers make of a folder. It runs in the environment of that tool."""

import contextlib
import json
import sys
from pathlib import Path

from ttnn_visualizer.csv_queries import DeviceLogProfilerQueries, OpsPerformanceReportQueries
from ttnn_visualizer.models import Instance
from ttnn_visualizer.utils import is_valid_performance_report_dir

assert is_valid_performance_report_dir(Path(sys.argv[1]))
instance = Instance(instance_id="test", performance_path=sys.argv[1])
with contextlib.redirect_stdout(sys.stderr), DeviceLogProfilerQueries(instance) as log:
    zones, unpaired = log.query_zone_summary()
    report = OpsPerformanceReportQueries.generate_report_strict(instance)
print(json.dumps({**report, "zones": zones, "unpaired": unpaired, "chip": log.read_capture_metadata(instance)}))
