"""The TT-NN process of a session: opens the device, and writes a line of JSON for each row."""

import json
import pkgutil
import sys
import traceback
from pathlib import Path
from typing import Any

import ttnn

from .rows import NotBuilt, Row


def answer(function: str, row: Row, device: ttnn.MeshDevice) -> dict[str, Any]:
    try:
        return {"value": pkgutil.resolve_name(function)(row, device)}
    except NotBuilt as reason:
        return {"failure": str(reason)}
    except Exception as error:  # noqa: BLE001 - TT-NN refuses a workload with exceptions of many types.
        traceback.print_exc()
        return {"failure": f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"}


def main(request_path: str, answers_path: str) -> None:
    request = json.loads(Path(request_path).read_text())
    if request["all_workers"]:
        request["device"]["dispatch_core_config"] = ttnn.DispatchCoreConfig(ttnn.DispatchCoreType.ETH)
    if request["mesh"]:
        request["device"]["mesh_shape"] = ttnn.MeshShape(*request["mesh"])
    if request["fabric"]:
        ttnn.set_fabric_config(getattr(ttnn.FabricConfig, request["fabric"]))
        device, close = ttnn.open_mesh_device(**request["device"]), ttnn.close_mesh_device
    else:
        device, close = ttnn.open_device(device_id=0, **request["device"]), ttnn.close_device
    with open(answers_path, "w") as answers:
        for task in request["rows"]:
            print(json.dumps(answer(task["function"], Row(**task["row"]), device)), file=answers, flush=True)
    close(device)


if __name__ == "__main__":
    main(*sys.argv[1:])
