"""What a command does with its arguments beyond typer's own parsing."""

from functools import partial
from typing import Any, get_args

from typer.core import TyperGroup

from svmcli.cli.help import SectionedCommand
from svmcli.core.errors import UsageError

# Of svm-train, svm-predict, svm-scale and LIBLINEAR: the command that has the same setting, and its spelling there.
STOCK_FLAGS = {
    "-s": ("train", "--task classify, regress or outliers, with --nu, --loss or --penalty"),
    "-t": ("train", "--kernel linear, polynomial, gaussian or sigmoid (for 0, 1, 2 or 3)"),
    "-d": ("train", "--degree"),
    "-g": ("train", "--gamma or --sigma"),
    "-r": ("train", "--coef0"),
    "-c": ("train", "-C or --lambda"),
    "-n": ("train", "--nu"),
    "-p": ("train", "--epsilon"),
    "-m": ("train", "--memory with a unit, such as 100M"),
    "-e": ("train", "--tolerance"),
    "-b": ("train", "--probabilities"),
    "-w": ("train", "--class-weight LABEL=WEIGHT"),
    "-v": ("train", "--folds K --no-model"),
    "-l": ("scale", "--range LOW HIGH"),
    "-u": ("scale", "--range LOW HIGH"),
}


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _spare_conversions(self, ctx)
        return super().parse_args(ctx, args)


class Command(SectionedCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parameters = _spare_conversions(self, ctx)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # the class of an unknown option's error differs between typer's releases
            flag = getattr(error, "option_name", "")
            if flag not in STOCK_FLAGS or any(flag in parameter.opts for parameter in parameters):
                raise
            command, ours = STOCK_FLAGS[flag]
            is_here = any(ours.split()[0] in parameter.opts for parameter in parameters)
            raise UsageError(
                f"{flag} is a flag of LIBSVM's programs, and not of `svmcli {self.name}`.",
                hint=f"Use {ours}." if is_here else f"It belongs to `svmcli {command}`, as {ours}.",
            ) from None


def _spare_conversions(command: Any, ctx: Any) -> list[Any]:
    """Defaults and plain text need none, and typer loads pydantic for its first: a fifth of a small command's time."""

    def process(parameter: Any, ctx: Any, value: Any) -> Any:
        is_text = get_args(command.callback.__annotations__.get(parameter.name))[:1] in ((str,), (str | None,))
        if (is_text and isinstance(value, str)) or (value is parameter.default and not parameter.required):
            return value
        return type(parameter).process_value(parameter, ctx, value)

    parameters: list[Any] = command.get_params(ctx)
    for parameter in parameters:
        parameter.process_value = partial(process, parameter)
    return parameters
