"""``hosc-train plugins``: reads only package metadata, so no plugin is imported."""

from hosc_lightning import registry
from hosc_lightning.cli.arguments import Parser


def main(argv: list[str]) -> None:
    Parser("plugins", description="List the installed plugins.").parse_args(argv)
    for kind, group in registry.GROUPS.items():
        print(f"{group.rpartition('.')[2]}:")
        for entry_point in registry.list_entry_points(kind):
            print(f"  {entry_point.name:<14} {entry_point.dist.name if entry_point.dist else ''}")
