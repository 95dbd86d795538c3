from typing import Annotated

import typer


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave the four nodes running, to explore.")] = False,
) -> None:
    """Show the main job on four local validators."""
    from cli.demo.story import tell

    tell(keep=keep)
