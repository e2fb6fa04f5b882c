"""The options that several commands share, other than those for reading a table."""

from typing import Annotated

from typer import Option

Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, metavar="N", help="Threads to use.  [default: every core]"),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Random seed.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on the cluster of this Dask scheduler."),
]
DeviceName = Annotated[
    str | None, Option("--device", metavar="NAME", help="A PyTorch device, such as cuda.")
]
Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="NAMES=TYPE",
        help="continuous, skewed, positive, count, binary, ordinal, categorical, levels in order "
        "as 'low<mid<high', or binomial:TRIALS. May be repeated.",
    ),
]
Chosen = Annotated[
    list[str] | None,
    Option("--columns", metavar="NAMES", help="Model only these, as in a,b or first:last."),
]
Ignored = Annotated[
    list[str] | None, Option("--ignore", metavar="NAMES", help="Leave these out of the model.")
]
