"""Write a compiled bundle, which flies without torch, the base model or a network."""

import argparse
import shutil
from pathlib import Path

from narcp_ros.policy.arguments import add_task_argument
from narcp_ros.support.console import add_json_argument, emit
from narcp_ros.support.files import atomic_path, check_unused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", default="fast", help="a shipped name or a bundle's folder")
    add_task_argument(parser)
    parser.add_argument("--out", type=Path, help="the new folder (default: NAME-compiled)")
    parser.add_argument("--no-reader", action="store_true", help="leave out the reader of orders")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from narcp_ros.inference.cache import EXPORTED
    from narcp_ros.orders.bundle import SUBFOLDER, open_reader, reader_for
    from narcp_ros.orders.compiled import export_reader
    from narcp_ros.policy.bundle import MANIFEST, open_bundle
    from narcp_ros.policy.card import CARD, model_card
    from narcp_ros.policy.engines.cache import compiled_policy
    from narcp_ros.tasks.registry import BUILT_IN

    bundle = open_bundle(args.policy, args.task)
    out = args.out or Path(f"{Path(args.policy).resolve().name}-compiled")
    check_unused(out)
    compiled = compiled_policy(bundle)
    with atomic_path(out.resolve()) as draft:
        shutil.copytree(compiled.folder, draft / EXPORTED)
        for name in (MANIFEST, *bundle.files):
            shutil.copyfile(bundle.folder / name, draft / name)
        card = bundle.folder / CARD
        written = card.read_bytes() if card.is_file() else model_card(bundle.manifest).encode()
        (draft / CARD).write_bytes(written)
        if not args.no_reader and bundle.manifest.task.name in BUILT_IN:  # others take no orders
            export_reader(open_reader(reader_for(args.policy)), draft / SUBFOLDER)
    megabytes = sum(file.stat().st_size for file in out.rglob("*") if file.is_file()) / 1e6
    text = f"Wrote {out} ({megabytes:.0f} MB). Copy it to the vehicle and name it as the policy."
    emit(args, {"out": str(out), "megabytes": megabytes}, text)
