"""The tables that `evaluate` and `corpus stats` print."""

from typing import Any

from hsrnn_dist.console import printable, show_table


def print_evaluation(report: dict[str, Any], by: str | None) -> None:
    print(printable(f"{report['corpus']}, {report['split']}: {report['rows']:,} rows"))
    _print_left_out(report["left_out"])
    if foreign := report["rows_in_other_scripts"]:
        print(f"  {foreign:,} are in a script that the model does not read, and are scored all the same")
    groups = [
        ("all", report["metrics"]),
        *((f"{by}={name}", part) for name, part in report.get("groups", {}).items()),
    ]
    for head, figures in report["metrics"].items():
        print()
        values = [[name, *(part.get(head, {}).get(name) for _, part in groups)] for name in figures]
        rows = [[f"{cell:.4f}" if isinstance(cell, float) else cell for cell in row] for row in values]
        show_table([head, *(name for name, _ in groups)], rows)


def print_stats(corpus: str, report: dict[str, Any]) -> None:
    splits = "".join(f", {count:,} {name}" for name, count in report["splits"].items())
    print(printable(f"{corpus}: {report['rows']:,} rows, {report['usable']:,} usable{splits}"))
    _print_left_out(report["left_out"])
    for head, counts in report["labels"].items():
        print()
        show_table([head, "rows"], [(name, f"{count:,}") for name, count in counts.items()])
    if report["emotions"]:
        print()
        rows = [
            (name, f"{row['total']:,.1f}", f"{row['relevant']:,}") for name, row in report["emotions"].items()
        ]
        show_table(["emotion", "total", "rows where relevant"], rows)
    if "cross" in report:
        print()
        _print_cross(report["cross"])


def _print_cross(cross: dict[str, Any]) -> None:
    def cells(counts: list[int]) -> list[str]:
        return [*(f"{count:,} ({count / sum(counts):.0%})" for count in counts), f"{sum(counts):,}"]

    counts = [(name, list(row.values())) for name, row in cross["counts"].items()]
    counts.append(("total", [sum(column) for column in zip(*(row for _, row in counts), strict=True)]))
    header = [" \\ ".join(cross["columns"]), *next(iter(cross["counts"].values()), ()), "total"]
    show_table(header, [[name, *cells(row)] for name, row in counts])
    if test := cross["test"]:
        print(
            f"On the {test['rows']:,} rows with both: "
            f"χ²({test['degrees_of_freedom']}) = {test['chi_square']:.1f}, "
            f"p = {test['p']:.2g} from {test['p_from']}, Cramér's V = {test['cramers_v']:.2f}"
        )
    else:
        print("No test of association: it needs two or more labels in each column")


def _print_left_out(counts: dict[str, int]) -> None:
    for reason, count in counts.items():
        print(f"  {count:,} left out: {reason}")
