"""`--help` in sections, the common options first."""

from typing import Any

from typer.core import TyperCommand

# A flag that is not listed is one of the command's main options.
SECTIONS = {
    "Judging a model": "--group --time --shuffle --folds --validation --metric --seed",
    "Classes and decisions": "--cost --threshold --positive --class-weight --weight --multiclass",
    "The model": (
        "--route --kernel -C --lambda --sigma --gamma --degree --coef0 --landmarks --scale --loss --penalty "
        "--nu --epsilon --tolerance"
    ),
    "Columns": "--numeric --categorical --text --date --date-order --missing --ignore-case",
    "The file": "--format --delimiter --decimal --encoding --header --skip-lines --sheet --variables",
    "Time and memory": "--time-limit --jobs --memory --cluster",
}
LEADING = ("--target", "--ignore", "--task", "--output")


class SectionedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        shown = {p: record for p in self.get_params(ctx) if (record := p.get_help_record(ctx))}
        by_flag = {flag: parameter for parameter in shown for flag in parameter.opts}

        def take(flags: Any) -> list[tuple[str, str]]:
            return [shown.pop(by_flag[flag]) for flag in flags if flag in by_flag]

        arguments = [shown.pop(parameter) for parameter in list(shown) if parameter.param_type_name == "argument"]
        later = {heading: take(flags.split()) for heading, flags in SECTIONS.items()}
        for heading, rows in ({"Arguments": arguments, "Options": [*take(LEADING), *shown.values()]} | later).items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
