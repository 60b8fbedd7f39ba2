"""The blocks of data inside a page of `--profile`."""

import base64
import json
import re
import zlib
from pathlib import Path
from typing import Any

BLOCK = re.compile(r'(<script type="application/octet-stream" id="(.*?)">)(.*)(</script>)')


def read_blocks(page: Path) -> dict[str, Any]:
    found = BLOCK.findall(page.read_text())
    return {name: json.loads(zlib.decompress(base64.b64decode(text))) for _, name, text, _ in found}


def replace_blocks(page: Path, **blocks: Any) -> None:
    def replacement(found: re.Match[str]) -> str:
        if found[2] not in blocks:
            return found[0]
        return found[1] + base64.b64encode(zlib.compress(json.dumps(blocks[found[2]]).encode(), 1)).decode() + found[4]

    page.write_text(BLOCK.sub(replacement, page.read_text()))


def source_places(page: Path) -> list[str]:
    """The file and the number of each line of a kernel that the page lists."""
    details = [block for name, block in read_blocks(page).items() if name.startswith("detail-")]
    return [line["place"] for detail in details for line in detail["lines"]]
