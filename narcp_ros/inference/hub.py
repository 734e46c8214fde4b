"""Files from the Hugging Face hub. The network is used only if no copy is here yet."""

import logging
from collections.abc import Callable
from pathlib import Path

from narcp_ros.support.errors import NarcpError, first_line

logger = logging.getLogger(__name__)


def download(name: str, files: list[str], is_whole: Callable[[Path], bool]) -> Path:
    """The cache's folder for `owner/name` or `owner/name@revision`, with these files of it."""
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")

    def snapshot(offline: bool) -> Path:
        found = snapshot_download(
            repository, revision=revision or None, allow_patterns=files, local_files_only=offline
        )
        return Path(found)

    # The hub client raises many unrelated types, and each one means the same to a user.
    try:
        if is_whole(cached := snapshot(offline=True)):
            return cached
    except Exception:
        logger.debug("%s is not in the cache", name)
    try:
        return snapshot(offline=False)
    except Exception as error:
        raise NarcpError(first_line(error)) from None
